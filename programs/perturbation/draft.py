"""A text that rules change step by step, and what they need to know about its sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from programs.perturbation.lexicon import Term, mentions, pattern
from programs.records import Span
from programs.sentences import split_sentences

_LONGEST_ABBREVIATION = 4


@dataclass(frozen=True)
class Change:
    """Replaces `[start, end)` of a draft."""

    start: int
    end: int
    new: str


@dataclass(frozen=True, repr=False)
class Sentence:
    start: int
    end: int
    text: str
    of_others: bool
    """Whether it may be about a relative: it names one, or follows a mention or a heading that does."""

    def has(self, words: str, before: int | None = None) -> bool:
        """Whether the pattern is in the sentence, or in its part before that place in the draft."""
        return bool(pattern(words).search(self.text if before is None else self.text[: before - self.start]))

    @property
    def asserts(self) -> bool:
        """Whether it plainly says something of the patient."""
        return "?" not in self.text and not self.of_others and not self.has("{negation}|{unsure}")

    @cached_property
    def stands_alone(self) -> bool:
        """Whether it is a whole sentence that needs none before it, and no heading or numbered item."""
        return bool(re.fullmatch(r"[A-Z][^:\n]+\.", self.text)) and not self.has("{refers_back}")

    @property
    def terms(self) -> list[Term]:
        return [term for term, _ in mentions(self.text)]

    def drug_at(self, place: int) -> list[Term]:
        """The drug, if any, that a dose at this place in the draft belongs to: the last before it, or the next."""
        drugs = [(self.start + match.start(), term) for term, match in mentions(self.text) if term.kind == "drug"]
        return [term for start, term in drugs if start < place][-1:] or [term for _, term in drugs[:1]]


@dataclass(frozen=True, repr=False)
class Draft:
    source: str
    text: str

    @cached_property
    def sentences(self) -> list[Sentence]:
        sentences: list[Sentence] = []
        for start, end in split_sentences(self.text):
            text, above = self.text[start:end], sentences[-1] if sentences else None
            goes_on = above and ("\n" not in self.text[above.end : start] or not above.text.endswith("."))
            of_others = pattern("{others}").search(text) or (above and goes_on and above.of_others)
            sentences.append(Sentence(start, end, text, bool(of_others)))
        return sentences

    @cached_property
    def _starts(self) -> set[int]:
        return {sentence.start for sentence in self.sentences}

    @cached_property
    def affirmed(self) -> list[Term]:
        """The findings and drugs that it plainly gives as the patient's."""
        return [
            term
            for sentence, _, match in self.find("{standing}|{drug}(?! (?:resist|level|depend))")
            for term, _ in mentions(match[0])
            if sentence.asserts and not sentence.has(r"allerg\w+|resolved|stop\w*|discontinu\w+|avoid\w*")
        ]

    def find(self, words: str) -> Iterator[tuple[Sentence, Span, re.Match[str]]]:
        """Each match with its sentence and its place in the draft. `^` and `$` are a sentence's ends."""
        for sentence in self.sentences:
            for match in pattern(words).finditer(sentence.text):
                yield sentence, (sentence.start + match.start(), sentence.start + match.end()), match

    def swap(self, span: Span, new: str) -> Iterator[Change]:
        """The change to other words, in the sentence's own case. None if the article before them would not fit."""
        start, end = span
        old = self.text[start:end]
        if re.search(r"\ban? $", self.text[max(0, start - 4) : start], re.IGNORECASE) and (
            (old[0].lower() in "aeiou") != (new[0].lower() in "aeiou") or old[:2].isupper() or new[:2].isupper()
        ):
            return
        opens = start in self._starts or self.text.endswith((": ", "• ", "- ", ".\t"), 0, start)
        if opens and old[0].isupper():
            new = new[0].upper() + new[1:]
        is_heading = old.isupper() and len(old) > _LONGEST_ABBREVIATION
        if new.casefold() != old.casefold() and not is_heading:
            yield Change(start, end, new)

    def removals(self) -> Iterator[tuple[Sentence, Change]]:
        """The sentences that can go without leaving another one dangling."""
        for place, sentence in enumerate(self.sentences if len(self.sentences) > 1 else ()):
            following = self.sentences[place + 1 : place + 2]
            if not re.match(r"[A-Z].*\.$", sentence.text):
                continue
            if not following:
                yield sentence, Change(self.sentences[place - 1].end, sentence.end, "")
            elif following[0].stands_alone:
                yield sentence, Change(sentence.start, following[0].start, "")

    def additions(self, sentence: str) -> Iterator[Change]:
        """The places where a sentence can go in without coming between two that belong together."""
        for place, above in enumerate(self.sentences):
            if above.text.endswith(".") and all(below.stands_alone for below in self.sentences[place + 1 : place + 2]):
                yield Change(above.end, above.end, f" {sentence}")

    def changed(self, change: Change) -> "Draft":
        return Draft(self.source, self.text[: change.start] + change.new + self.text[change.end :])
