"""Finds the passages of one text that bear on a passage of the other."""

import math

import numpy as np

from programs.screen.document import Document, Passage

_WHOLE_TEXT = 60
"""A text of at most this many words is its own evidence."""
_BUDGET = 50
_MOST_PASSAGES = 4


def find_evidence(claim: Passage, text: Document) -> list[int]:
    """The places of the passages that together cover most of the claim's terms, the best first."""
    count = len(text.passages)
    wanted = {
        key: weight * math.log(1 + count / len(text.index[key]))
        for term in claim.terms
        for key, weight in [*((key, term.weight / 3) for key in term.entry.implies), (term.key, term.weight)]
        if weight and key in text.index
    }
    chosen: list[int] = []
    spent = 0
    while len(chosen) < _MOST_PASSAGES:
        scores = np.zeros(count)
        for key, weight in wanted.items():
            scores[text.index[key]] += weight
        scores[chosen] = 0
        best = int(scores.argmax())
        size = len(text.passages[best].words)
        if chosen and (scores[best] < 0.25 or spent + size > _BUDGET):
            break
        chosen.append(best)
        spent += size
        # A term that is covered still counts a little, since a later passage may take it back.
        wanted |= {key: wanted[key] / 5 for key in text.passages[best].weights if key in wanted}
    return chosen + [place for place in _context(chosen, text, _BUDGET - spent) if place not in chosen]


def premise(places: list[int], text: Document, claim: Passage) -> str:
    """The evidence in the text's order, with the claim's names for the concepts that they share."""
    wording = {term.key: term.text for term in claim.terms if term.weight and not term.entry.contrasts}
    return " ".join(text.render(text.passages[place], wording) for place in sorted(places))


def _context(chosen: list[int], text: Document, room: int) -> list[int]:
    """All of a short text; otherwise the answer to each question, and the best passage's neighbours if they fit."""
    count = len(text.passages)
    if count <= _WHOLE_TEXT and sum(len(passage.words) for passage in text.passages) <= _WHOLE_TEXT:
        return list(range(count))
    added = [place + 1 for place in chosen if place + 1 < count and text.asks(text.passages[place])]
    room -= sum(len(text.passages[place].words) for place in added)
    for place in (chosen[0] + 1, chosen[0] - 1):
        if 0 <= place < count and place not in chosen + added and len(text.passages[place].words) <= room:
            added.append(place)
            room -= len(text.passages[place].words)
    return added
