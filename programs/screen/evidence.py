"""Finds the passages of one text that bear on passages of the other."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from programs.records import Span
from programs.screen.document import Document, Passage

_LEAST_BUDGET, _WORDS_PER_WORD = 30, 2.0
_WORTH_READING = 0.6
_NEARBY = 1.7
_BEFORE, _AFTER = 9, 9
"""How many words of a long passage are kept around those that matter."""


def find_evidence(claims: Sequence[Passage], text: Document) -> list[Passage]:
    """The passages that together cover most of the claims' terms, in the text's order and cut to what matters."""
    wanted = _wanted(claims, text)
    keys = set(wanted)
    room = _LEAST_BUDGET + _WORDS_PER_WORD * sum(len(claim.words) for claim in claims)
    chosen: dict[int, Passage] = {}
    favour = np.ones(len(text.passages))
    while room > 0:
        scores = _scores(wanted, text) * favour
        best = int(scores.argmax())
        if chosen and scores[best] < _WORTH_READING:
            break
        for place in best, *text.answer_to(best):
            if place not in chosen:
                chosen[place] = _trimmed(text.passages[place], keys)
                room -= len(chosen[place].words)
        # What belongs together is mostly said together.
        favour[max(best - 2, 0) : best + 3] = _NEARBY
        favour[list(chosen)] = 0
        # A term that is covered still counts a little, since a later passage may take it back.
        wanted |= {key: wanted[key] / 6 for key in _keys(text.passages[best]) & keys}
    return [chosen[place] for place in sorted(chosen)]


def best_passage(claim: Passage, text: Document) -> Passage:
    return text.passages[int(_scores(_wanted([claim], text), text).argmax())]


def related_span(claim: Passage, text: Document) -> Span | None:
    """Where the text speaks of the claim's subject, if it does."""
    best = best_passage(claim, text)
    return best.span if claim.weights.keys() & best.weights.keys() else None


def _wanted(claims: Sequence[Passage], text: Document) -> dict[str, float]:
    """How much it is worth to see each key that the text has."""
    weights: dict[str, float] = {}
    for term in (term for claim in claims for term in claim.terms if term.weight):
        for key, weight in [*((key, term.weight / 3) for key in term.entry.implies), (term.key, term.weight)]:
            weights[key] = max(weights.get(key, 0), weight)
    count = len(text.passages)
    return {
        key: weights[key] * math.log(1 + count / len(text.index[key])) for key in sorted(weights) if key in text.index
    }


def _scores(wanted: dict[str, float], text: Document) -> np.ndarray:
    scores = np.zeros(len(text.passages))
    for key, weight in wanted.items():
        scores[text.index[key]] += weight
    return scores


def _keys(passage: Passage) -> set[str]:
    return {key for term in passage.terms if term.weight for key in (term.key, *term.entry.implies)}


def _trimmed(passage: Passage, keys: set[str]) -> Passage:
    matches = [term.position for term in passage.terms if term.weight and keys & {term.key, *term.entry.implies}] or [0]
    first, end = max(matches[0] - _BEFORE, 0), matches[-1] + _AFTER + 1
    if len(passage.words) - len(words := passage.words[first:end]) < _AFTER:
        return passage
    terms = [term for term in passage.terms if first <= term.position < end]
    return replace(passage, span=(words[0].start, words[-1].end), words=words, terms=terms)
