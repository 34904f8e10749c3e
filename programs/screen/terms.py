"""Finds the terms of a sentence, and how each one is asserted."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

import wordfreq

from programs.records import Span
from programs.screen.lexicon import Entry, Kind, endings, phrases, stems
from programs.screen.quantities import unit_names
from programs.screen.words import Word

_LONGEST_PHRASE = 5
_NEGATION_REACH = 6
_SHORT_QUESTION = 8
_LINKS = ("about", "after", "at", "for", "from", "in", "of", "on", "since", "to", "when", "with", "your", "other")
CLINICAL = frozenset({Kind.CRITICAL, Kind.FINDING, Kind.SYMPTOM, Kind.PROCEDURE, Kind.DRUG})


class Stance(Enum):
    """Whether a text says that a thing is there."""

    AFFIRMED = auto()
    HEDGED = auto()
    DENIED = auto()
    OPEN = auto()
    """Asked about, supposed, or under a cue whose reach is unclear."""


@dataclass(slots=True)
class Term:
    """A word or a listed phrase."""

    text: str
    span: Span
    entry: Entry
    weight: float
    """How much it says, from 0 for "the" to 1 for a drug or a diagnosis."""
    position: int
    """Its first word's place in the sentence."""
    clause: int = 0
    stance: Stance = Stance.AFFIRMED
    cue: "Term | None" = None
    """What denies, hedges or insists on it."""
    relative: "Term | None" = None
    """The person other than the patient who is named in its clause."""

    @property
    def key(self) -> str:
        return self.entry.key

    @property
    def kind(self) -> Kind:
        return self.entry.kind


def english_frequency(word: str) -> float:
    # The package's own look-up functions would keep the patient's words in a cache.
    return wordfreq.get_frequency_dict("en").get(word, 0.0)


def read_terms(words: list[Word]) -> list[Term]:
    terms = list(_look_up(words))
    clause = 0
    for term in terms:
        clause += term.entry.cue == "turns" or term.text == ";"
        term.clause = clause
    asked = bool(words) and words[-1].text == "?"
    for _, members in groupby(terms, key=lambda term: term.clause):
        _mark_stances(list(members), asked)
    return terms


def mark_answered_no(question: list[Term]) -> None:
    """A "no" denies what follows the question's "any". A short question without one is at least no report."""
    opening = next((term for term in reversed(question) if term.text == "any"), None)
    if not opening and len(question) > _SHORT_QUESTION:
        return
    # In "any trouble with your asthma" the no does not reach the asthma.
    in_reach = opening is not None
    for term in question:
        if not opening or term.position > opening.position:
            in_reach = in_reach and term.text not in _LINKS and (opening is None or term.clause == opening.clause)
            term.stance, term.cue = (Stance.DENIED, opening) if in_reach else (Stance.OPEN, None)


def _look_up(words: list[Word]) -> Iterator[Term]:
    texts = [word.text for word in words]
    stemmed, at = stems(texts), 0
    while at < len(words):
        sizes = range(min(_LONGEST_PHRASE, len(words) - at), 0, -1)
        size = next((size for size in sizes if tuple(stemmed[at : at + size]) in phrases()), 1)
        entry = phrases().get(tuple(stemmed[at : at + size])) or Entry(stemmed[at], _unlisted_kind(texts[at]))
        span = words[at].start, words[at + size - 1].end
        yield Term(" ".join(texts[at : at + size]), span, entry, _weight(texts[at], entry), at)
        at += size


def _unlisted_kind(word: str) -> Kind:
    if len(word) < 2 or not word[0].isalpha() or word in unit_names():
        return Kind.EMPTY
    if len(word) > 6 and english_frequency(word) < 1e-5 and word != "diagnosis":
        return next((kind for kind, listed in endings().items() if word.endswith(listed)), Kind.OTHER)
    return Kind.OTHER


def _weight(word: str, entry: Entry) -> float:
    if entry.kind in CLINICAL:
        return 1.0
    if entry.kind != Kind.OTHER:
        return 0.0
    frequency = english_frequency(word)
    return 0.1 if frequency > 2e-4 else 0.3 if frequency > 3e-5 else 0.5 if frequency > 4e-6 else 0.8


def _mark_stances(clause: list[Term], asked: bool) -> None:
    relative = next((term for term in clause if term.entry.cue == "others" or "relative" in term.entry.contrasts), None)
    for at, term in enumerate(clause):
        # "My wife takes warfarin, I take aspirin."
        speaker = relative and any(other.text == "i" and other.position > relative.position for other in clause[:at])
        term.relative = None if speaker else relative
        term.stance, term.cue = _stance(clause[:at], clause[at + 1 :])
        if asked:
            term.stance = Stance.OPEN


def _stance(before: list[Term], after: list[Term]) -> tuple[Stance, Term | None]:
    """NegEx in outline (Chapman et al., 2001), with a fourth answer for whatever a cue may or may not reach."""
    ahead = {term.entry.cue: term for term in before}
    behind = {term.entry.cue: term for term in reversed(after)}
    if "supposes" in ahead:
        return Stance.OPEN, ahead["supposes"]
    if cue := ahead.get("denies"):
        between = [term for term in before if term.position > cue.position]
        in_list = any(term.text in ("or", "nor") for term in between + after)
        parted = any(term.text in (",", "and", "with", "for", ":", "(", ")", "|", "to") for term in between)
        # In speech without punctuation, "I" begins a new sentence.
        near = sum(term.weight > 0 for term in between) <= _NEGATION_REACH and all(term.text != "i" for term in between)
        return (Stance.DENIED if near and (in_list or not parted) else Stance.OPEN), cue
    if cue := behind.get("denies_before"):
        between = [term for term in after if term.position < cue.position]
        parted = len(between) > 3 or any(term.text in (",", "and", "with") for term in between)
        return (Stance.OPEN if parted else Stance.DENIED), cue
    if cue := ahead.get("hedges") or ahead.get("hedges_before") or behind.get("hedges_before") or ahead.get("leans"):
        return Stance.HEDGED, cue
    nearby = before[-3:] + after[:4]
    answered = [term.text for term in after[:2]] in ([":", "no"], ["|", "no"], [":", "denies"], [":", "never"])
    trailing_hedge = any(term.entry.cue in ("hedges", "leans") for term in after[-2:])
    if (
        answered
        or trailing_hedge
        or any(term.entry.cue in ("ends_before", "denies_before") or term.text == "not" for term in nearby)
    ):
        return Stance.OPEN, None
    return Stance.AFFIRMED, ahead.get("insists") or behind.get("insists")
