"""All that the screen observed in a case, and the errors that need review whatever the rest is like."""

import math
from dataclasses import dataclass
from functools import cached_property

from programs.records import Error, Span
from programs.screen.encoder import Answer
from programs.screen.hints import Comparison
from programs.screen.lexicon import Kind
from programs.screen.omissions import NOTABLE, Gap
from programs.screen.student.layout import Judgement, Mark
from programs.screen.windows import Scope
from programs.screen.wording import overlaps
from programs.taxonomy import Category

_SURE = 1.0
_SECONDED = 0.0
_MISSED = -2.0
_NOTICED = -2.5
"""Logits: of a window's risk, of a token that a rule finds wrong, of a window's omission, and of a missing token."""


@dataclass
class Reading:
    comparison: Comparison
    answers: list[Answer]

    @property
    def firm(self) -> bool:
        """Whether there is an error that many faithful statements must not average away."""
        # The student also suspects terse but complete outputs, so an omission takes a gap to bear it out.
        has_gap = any(gap.importance >= NOTABLE for gap in self.comparison.gaps)
        unsupported = [answer.logits.window[Judgement.UNSUPPORTED] for answer in self._in(Scope.WHOLE)]
        risks = [answer.risk for answer in (self.answers if has_gap else self._in(Scope.EXCERPT))]
        return bool(self.firm_errors or max([*unsupported, *risks]) > _SURE)

    @cached_property
    def firm_errors(self) -> list[Error]:
        """The rules' findings. The student overlooks some plain errors, so it has a veto only where rules misread.

        Long speech is too loose for them, and plain words or long speech can put a finding in a way that no list has.
        """
        comparison = self.comparison
        long_speech = comparison.source.is_dialogue and not self._in(Scope.WHOLE)
        loose = long_speech or comparison.rewords_everything
        errors = [
            each for each in comparison.mismatches if not long_speech or self._doubt(each.output_span, True) > _SECONDED
        ]
        # A note leaves most of a conversation out, so there it takes the student's doubt to make a gap grave.
        doubted = comparison.source.is_dialogue and any(
            answer.logits.window[Judgement.OMITTED] > _MISSED for answer in self._in(Scope.WHOLE)
        )
        grave = [gap for gap in comparison.gaps if gap.importance == 1 or (doubted and gap.term.kind == Kind.CRITICAL)]
        return errors + [
            self._omission(gap) for gap in grave if not loose or self._doubt(gap.term.span, False) > _NOTICED
        ]

    def _in(self, scope: Scope) -> list[Answer]:
        return [answer for answer in self.answers if answer.window.scope == scope]

    def _doubt(self, span: Span | None, in_output: bool) -> float:
        """The student's highest logit that these words are wrong. What it never read it cannot veto."""
        logits: list[float] = []
        for answer in self.answers:
            if span and answer.shows(span, in_output):
                chosen = answer.judged & (answer.tokens.in_output == in_output) & overlaps(answer.tokens.spans, span)
                logits += answer.logits.tokens[chosen, Mark.WRONG].tolist()
        return max(logits, default=math.inf)

    def _omission(self, gap: Gap) -> Error:
        explanation = (
            f'The output leaves out "{self.comparison.source.quote(gap.term.span)}", which the source reports.'
        )
        return Error(category=Category.MISSING_CLAIM, explanation=explanation, source_span=gap.passage.span)
