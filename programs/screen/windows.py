"""Cuts a case into windows for the student. Every statement of the output is in one, or repeats the source."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from programs.screen.document import Document, Passage
from programs.screen.evidence import find_evidence
from programs.screen.omissions import NOTABLE, Gap
from programs.screen.spanish import align
from programs.screen.terms import CLINICAL

_SHORT_OUTPUT, _SHORT_CASE = 110, 400
_CLAIMS = 36
"""These three are numbers of words."""


class Scope(Enum):
    """What a window can show."""

    WHOLE = auto()
    """A text and all that was written from it: both what is wrong and what is missing."""
    EXCERPT = auto()
    """Some statements and their evidence: only what is wrong."""
    COVERAGE = auto()
    """A passage of the source and what comes nearest to it in the output: only whether it is missing."""


class Window(NamedTuple):
    scope: Scope
    source: Sequence[Passage]
    output: Sequence[Passage]


def windows(source: Document, output: Document, gaps: Sequence[Gap], spanish: bool) -> list[Window]:
    if spanish:
        return [Window(Scope.WHOLE, *pair) for pair in align(source, output)]
    written = _size(output.passages)
    if written <= _SHORT_OUTPUT and written + _size(source.passages) <= _SHORT_CASE:
        return [Window(Scope.WHOLE, source.passages, output.passages)]
    repeated = {_wording(passage) for passage in source.passages}
    groups = list(_groups(output))
    new = [
        group for group in groups if any(_is_claim(each, output) and _wording(each) not in repeated for each in group)
    ]
    return [
        *(Window(Scope.EXCERPT, find_evidence(group, source), group) for group in new or groups[:1]),
        *(
            Window(Scope.COVERAGE, [gap.passage], find_evidence([gap.passage], output))
            for gap in gaps
            if gap.importance >= NOTABLE
        ),
    ]


def _groups(output: Document) -> Iterator[list[Passage]]:
    """Runs of passages that end with a paragraph where they can, and never with a heading."""
    group: list[Passage] = []
    for passage in output.passages:
        if group:
            size, between = _size(group), output.text[group[-1].span[1] : passage.span[0]]
            full = size + _size([passage]) > _CLAIMS or (between.count("\n") > 1 and size > _CLAIMS / 2)
            if full:
                heading = [group.pop()] if len(group) > 1 and _heads(group[-1], output) else []
                yield group
                group = heading
        group.append(passage)
    yield group


def _heads(passage: Passage, output: Document) -> bool:
    return output.is_heading(passage) or output.quote(passage.span).isupper()


def _is_claim(passage: Passage, output: Document) -> bool:
    if output.is_heading(passage):
        return any(term.kind in CLINICAL or term.entry.contrasts for term in passage.terms)
    return any(term.weight or term.entry.cue or term.text[:1].isdigit() for term in passage.terms)


def _size(passages: Sequence[Passage]) -> int:
    """In words; what has few words for its length, such as a run of symbols, counts by its characters."""
    return sum(max(len(passage.words), (passage.span[1] - passage.span[0]) // 10) for passage in passages)


def _wording(passage: Passage) -> tuple[str, ...]:
    return tuple(word.text for word in passage.words)
