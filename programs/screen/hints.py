"""Tells the student what the word lists and the rules know: it sees one window, and they see both texts whole."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from programs.records import Error, Span
from programs.screen.details import unmatched_numbers, wrong_details
from programs.screen.document import Document, Passage
from programs.screen.language import spanish_frequency
from programs.screen.mentions import wrong_mentions
from programs.screen.omissions import find_gaps
from programs.screen.schedules import lost_limits
from programs.screen.spanish import roots, source_keys
from programs.screen.student.layout import Hint
from programs.screen.terms import CLINICAL
from programs.screen.windows import Scope, Window, windows
from programs.taxonomy import Task

Marks = Iterator[tuple[Span, Hint, float]]

_TASKS = {
    Task.QUERY2QUESTION: Hint.QUESTION,
    Task.REPORT2IMPRESSION: Hint.IMPRESSION,
    Task.REPORT2SIMPLIFIED: Hint.PLAIN,
    Task.IMPRESSION2SIMPLIFIED: Hint.PLAIN,
}
_SCOPES = {Scope.EXCERPT: Hint.EXCERPT, Scope.COVERAGE: Hint.COVERAGE}
_RARE = 2e-6


class Comparison:
    """A case's two texts, side by side."""

    def __init__(self, source: Document, output: Document, task: Task, spanish: bool) -> None:
        self.source, self.output, self.task, self.spanish = source, output, task, spanish
        self.gaps = [] if spanish else find_gaps(source, output, task)
        self.details = [] if spanish else list(wrong_details(source, output))
        self.mentions = [] if spanish else [*wrong_mentions(source, output), *lost_limits(source, output)]
        self.windows = windows(source, output, self.gaps, spanish)

    @property
    def mismatches(self) -> list[Error]:
        return [*self.details, *self.mentions]

    @property
    def rewords_everything(self) -> bool:
        return self.spanish or _TASKS.get(self.task) == Hint.PLAIN

    def window_hints(self, window: Window) -> list[Hint]:
        task = Hint.SPANISH if self.spanish else _TASKS.get(self.task)
        hints = task, _SCOPES.get(window.scope), Hint.DIALOGUE if self.source.is_dialogue else None
        return [hint for hint in hints if hint]

    def source_marks(self, window: Window) -> Marks:
        if self.spanish:
            yield from self._translated(window.source)
            return
        yield from self._terms(window.source, self.output)
        yield from ((gap.term.span, Hint.GAP, gap.importance) for gap in self.gaps)
        yield from self._rules("source_span")

    def output_marks(self, window: Window) -> Marks:
        if self.spanish:
            yield from self._translation(window.output)
            return
        yield from self._terms(window.output, self.source)
        yield from ((span, Hint.UNSHARED_NUMBER, 1) for span in self._new_numbers)
        yield from self._rules("output_span")

    @cached_property
    def _new_numbers(self) -> list[Span]:
        return list(unmatched_numbers(self.source, self.output))

    def _rules(self, side: str) -> Marks:
        found: list[tuple[Hint, list[Error]]] = [(Hint.WRONG_DETAIL, self.details), (Hint.WRONG_MENTION, self.mentions)]
        return ((span, hint, 1) for hint, errors in found for error in errors if (span := getattr(error, side)))

    @staticmethod
    def _terms(passages: Sequence[Passage], other: Document) -> Marks:
        for term in (term for passage in passages for term in passage.terms if term.weight):
            if other.holds(term):
                yield term.span, Hint.SHARED, 1
            else:
                yield term.span, Hint.UNSHARED, term.weight
                yield term.span, Hint.UNSHARED_CLINICAL, term.kind in CLINICAL

    @cached_property
    def _known(self) -> set[str]:
        return set().union(*(source_keys(passage, self.source) for passage in self.source.passages))

    @cached_property
    def _said(self) -> set[str]:
        return {root.key for root in roots(self.output.text, (0, len(self.output.text)))}

    def _translation(self, passages: Sequence[Passage]) -> Marks:
        for key, span in (root for passage in passages for root in roots(self.output.text, passage.span)):
            if key in self._known:
                yield span, Hint.SHARED, 1
            elif key[:1].isdigit():
                yield from ((span, hint, 1) for hint in (Hint.UNSHARED_NUMBER, Hint.WRONG_DETAIL))
            elif spanish_frequency(self.output.text[slice(*span)].lower()) < _RARE:
                # Medical words are much the same in both languages; everyday ones are not.
                yield span, Hint.UNSHARED, 0.5

    def _translated(self, passages: Sequence[Passage]) -> Marks:
        for passage in passages:
            clinical = {term.span[0] for term in passage.terms if term.kind in CLINICAL}
            for key, span in roots(self.source.text, passage.span):
                if key in self._said:
                    yield span, Hint.SHARED, 1
                elif key[:1].isdigit():
                    yield span, Hint.UNSHARED_NUMBER, 1
                elif span[0] in clinical:
                    yield span, Hint.UNSHARED, 0.5
