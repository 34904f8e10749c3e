"""Finds the passages of one text that bear on a passage of the other."""

import math
from itertools import product

import numpy as np

from programs.records import Span
from programs.screen.document import Document, Passage
from programs.screen.quantities import read_quantities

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


def related_span(claim: Passage, text: Document) -> Span | None:
    """Where the text speaks of the claim's subject, if it does."""
    best = text.passages[find_evidence(claim, text)[0]]
    return best.span if claim.weights.keys() & best.weights.keys() else None


def premise(places: list[int], text: Document, claim: Passage) -> str:
    """The evidence in the text's order, worded as the claim is wherever the two mean the same."""
    passages = [text.passages[place] for place in sorted(places)]
    return " ".join(text.render(passage, _rewordings(passage, claim)) for passage in passages)


def _rewordings(passage: Passage, claim: Passage) -> dict[Span, str]:
    """The encoder knows neither that Lasix is furosemide, nor that 1.2 cm is 12 mm."""
    names = {term.key: term.text for term in claim.terms if term.weight and not term.entry.contrasts}
    written_out = {(word.start, word.end) for word in passage.words if word.rewritten}
    edits = {
        term.span: names[term.key]
        for term in passage.terms
        if term.span not in written_out and names.get(term.key, term.text)[:5] != term.text[:5]
    }
    for said, known in product(read_quantities(claim.words), read_quantities(passage.words)):
        if said[:2] == known[:2] and said.written != known.written:
            span = passage.words[known.first].start, passage.words[known.end - 1].end
            edits[span] = " ".join(word.text for word in claim.words[said.first : said.end])
    return edits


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
