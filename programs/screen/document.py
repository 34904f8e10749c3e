"""A text, read once into passages, and indexed by its terms."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from programs.records import Span
from programs.screen.lexicon import Kind, paraphrases, phrases
from programs.screen.terms import CLINICAL, Term, english_frequency, mark_answered_no, read_terms
from programs.screen.words import Word, read_words, with_decimal_points
from programs.sentences import split_sentences

_LONGEST_PASSAGE = 320
_OVERLAP = 80
_BEFORE_AN_ANSWER = 2
_CURT = 6
"""Words and marks. A turn as short as "Patient: Um, no." is read with the sentence after it."""
_MARKER = re.compile(r"(?:[-*+•·▪◦●#>|–—]+\s*|\(?\d{1,2}[.)]\s+)*")
_LABEL = re.compile(r"([^\W\d][\w /&]{0,40}):\**\s*")
_TABLE_RULE = re.compile(r"\s{1,4}\|[ :]?-{3}")
_SPEAKER = re.compile(r"\[(doctor|patient)\w*\]|^\s*(doctor|patient)\w*:", re.IGNORECASE | re.MULTILINE)
_ANSWERS_NO = re.compile(r"\W?patient\w*[]:]\W*(?:(?:uh|um|oh)\W+)?(?:no|nope|none|never|not really)\b", re.IGNORECASE)


@dataclass(slots=True)
class Passage:
    """A sentence, or a piece of one that is too long for the encoder."""

    span: Span
    words: list[Word]
    terms: list[Term]

    @property
    def weights(self) -> dict[str, float]:
        return {term.key: term.weight for term in self.terms if term.weight}


class Document:
    """The source or the output of a case."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_dialogue = len({(turn[1] or turn[2]).lower() for turn in _SPEAKER.finditer(text)}) > 1
        self.passages: list[Passage] = []
        self.mentions: dict[str, list[Term]] = defaultdict(list)
        self.index: dict[str, list[int]] = defaultdict(list)
        """For each key, the passages that name or imply it."""
        self._heard = with_decimal_points(text)
        for sentence in split_sentences(self._heard):
            for span in _pieces(text, self._without_heading(sentence)):
                if any(map(str.isalnum, text[slice(*span)])):
                    self._add(span)
        if not self.passages:
            for span in _pieces(text, (len(text) - len(text.lstrip()), len(text.rstrip()))):
                self._add(span)
        self._rare: dict[str, set[str]] = defaultdict(set)
        for key, terms in self.mentions.items():
            self._rare[key[:2]].update(term.text for term in terms if english_frequency(term.text) < 1e-5)

    def quote(self, span: Span) -> str:
        return " ".join(self.text[slice(*span)].split())

    def asks(self, passage: Passage) -> bool:
        return self.text[passage.span[1] - 1] == "?"

    def answer_to(self, place: int) -> list[int]:
        """The passages in which the patient answers this one. Speech recognition may write no question mark."""
        if not self.is_dialogue or self.text[self.passages[place].span[1] - 1] == ".":
            return []
        for at in range(place + 1, min(place + 1 + _BEFORE_AN_ANSWER, len(self.passages))):
            if self._speaker(at) == "patient":
                goes_on = len(self.passages[at].words) < _CURT and at + 1 < len(self.passages)
                return [at, at + 1] if goes_on and self._speaker(at + 1) != "doctor" else [at]
        return [place + 1] if self.asks(self.passages[place]) and place + 1 < len(self.passages) else []

    def is_heading(self, passage: Passage) -> bool:
        """Whether it ends in a colon, or is the header row of a table."""
        end = passage.span[1]
        return self.text[end - 1] == ":" or bool(_TABLE_RULE.match(self.text, end))

    def holds(self, term: Term) -> bool:
        """Whether this text names the term in any way, be it misspelt or spelled out in plain words."""
        if term.key in self.index:
            return True
        if any(all(key in self.index for key in keys) for keys in paraphrases().get(term.key, [])):
            return True
        if len(term.text) < 6:
            return False
        # Two listed names that look alike are two things: hydroxyzine is not a slip for hydralazine.
        alike = get_close_matches(term.text, self._rare.get(term.text[:2], ()), cutoff=0.8)
        return any(self._is_slip(term, word) for word in alike)

    def _speaker(self, place: int) -> str | None:
        """Whose turn begins with this passage."""
        turn = _SPEAKER.match(self.text, self.passages[place].span[0])
        return turn and (turn[1] or turn[2]).lower()

    def _add(self, span: Span) -> None:
        words = read_words(self._heard, span)
        terms = read_terms(words)
        if self.is_dialogue and self.passages and _ANSWERS_NO.match(self.text, span[0]):
            mark_answered_no(self.passages[-1].terms)
        for term in terms:
            if term.weight:
                self.mentions[term.key].append(term)
        for key in {key for term in terms if term.weight for key in (term.key, *term.entry.implies)}:
            self.index[key].append(len(self.passages))
        self.passages.append(Passage(span, words, terms))

    def _without_heading(self, sentence: Span) -> Span:
        """Drops a bullet, a list number, and a label such as "Plan:" that says nothing itself."""
        start, end = sentence
        start = marker.end() if (marker := _MARKER.match(self.text, start, end)) else start
        if (label := _LABEL.match(self.text, start, end)) and not self.is_dialogue:
            terms = read_terms(read_words(self.text, label.span(1)))
            if not any(term.weight or term.entry.cue for term in terms):
                start = marker.end() if (marker := _MARKER.match(self.text, label.end(), end)) else label.end()
        return start, end

    @staticmethod
    def _is_slip(term: Term, word: str) -> bool:
        (other, *_) = read_terms(read_words(word, (0, len(word))))
        if {term.text[:4], word[:4]} == {"hype", "hypo"}:
            return False
        real = [
            one.kind in CLINICAL and (english_frequency(one.text) > 3e-8 or (one.key,) in phrases())
            for one in (term, other)
        ]
        return not (all(real) and (term.kind == Kind.DRUG or term.text[:7] != word[:7]))


def _pieces(text: str, span: Span) -> Iterator[Span]:
    """Cuts a run-on sentence at a comma, or else into overlapping pieces, so that no phrase is lost at a cut."""
    start, end = span
    while end - start > _LONGEST_PASSAGE:
        earliest, limit = start + _LONGEST_PASSAGE // 2, start + _LONGEST_PASSAGE
        if (comma := max(text.rfind("; ", earliest, limit), text.rfind(", ", earliest, limit))) > 0:
            yield start, comma
            start = comma + 2
        else:
            cut = space if (space := text.rfind(" ", earliest, limit)) > 0 else limit
            yield start, cut
            start = text.find(" ", cut - _OVERLAP, cut) + 1 or cut
    yield start, end
