"""Lines a Spanish translation up with its English source, by length and by the words that look alike."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from programs.records import Span
from programs.screen.document import Document, Passage
from programs.screen.lexicon import table

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]{4,}")
_STEPS = {(1, 1): 0, (1, 2): 0.7, (2, 1): 0.7, (1, 3): 1.2, (3, 1): 1.2, (1, 0): 2.5, (0, 1): 2.5}
"""How many passages of each text go together, and what that costs."""
_BEAM = 12
_WINDOW = 260
"""Characters of the source."""
_LONGER = 1.2


class Root(NamedTuple):
    """A number, or the start of a word in a spelling that the two languages share."""

    key: str
    span: Span


def roots(text: str, span: Span) -> Iterator[Root]:
    for match in _WORD.finditer(text, *span):
        word = unicodedata.normalize("NFKD", match[0].lower()).encode("ascii", "ignore").decode()
        if word[:1].isdigit():
            yield Root(re.sub(r"[.,](?=\d{3}\b)", "", word).replace(",", "."), match.span())
            continue
        for spelling, shared in table("spanish")["spellings"].items():
            word = re.sub(spelling, shared, word)
        yield Root(word[:6], match.span())


def source_keys(passage: Passage, source: Document) -> set[str]:
    """With those of abbreviations written out, and of spoken numbers."""
    words = " ".join(word.text for word in passage.words)
    return {root.key for root in (*roots(source.text, passage.span), *roots(words, (0, len(words))))}


def align(source: Document, output: Document) -> Iterator[tuple[list[Passage], list[Passage]]]:
    """Both texts whole and in order, cut at matching places."""
    ends = _path(source, output)
    cuts = [ends[0]]
    for end in ends[1:-1]:
        (first, start), (last, stop) = cuts[-1], end
        rest = len(source.passages) > last and len(output.passages) > stop
        if last > first and stop > start and rest and _length(source.passages[first : last + 1]) > _WINDOW:
            cuts.append(end)
    for (first, start), (last, stop) in zip(cuts, [*cuts[1:], ends[-1]], strict=True):
        yield source.passages[first:last], output.passages[start:stop]


def _path(source: Document, output: Document) -> list[tuple[int, int]]:
    """Gale and Church's alignment (1993), with a reward for shared roots and a beam that keeps it linear."""
    known = [source_keys(passage, source) for passage in source.passages]
    said = [{root.key for root in roots(output.text, passage.span)} for passage in output.passages]
    goal = len(known), len(said)
    # By the number of passages that are used up: the cost of each place, and the place before it.
    reached: list[dict[tuple[int, int], tuple[float, tuple[int, int]]]] = [{} for _ in range(sum(goal) + 1)]
    reached[0][0, 0] = 0, (0, 0)
    for places in reached:
        for (first, start), (cost, _) in sorted(places.items(), key=lambda place: place[1])[:_BEAM]:
            for (taken, given), penalty in _STEPS.items():
                last, stop = first + taken, start + given
                if last > goal[0] or stop > goal[1]:
                    continue
                if taken and given:
                    expected = _LONGER * _length(source.passages[first:last])
                    penalty += 2 * abs(math.log((_length(output.passages[start:stop]) + 20) / (expected + 20)))
                    penalty -= len(set().union(*known[first:last]) & set().union(*said[start:stop]))
                best = reached[last + stop].get((last, stop), (math.inf, goal))
                reached[last + stop][last, stop] = min(best, (cost + penalty, (first, start)))
    path = [goal]
    while any(path[-1]):
        path.append(reached[sum(path[-1])][path[-1]][1])
    return path[::-1]


def _length(passages: list[Passage]) -> int:
    return sum(passage.span[1] - passage.span[0] for passage in passages)
