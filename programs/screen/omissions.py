"""Finds what the source reports and the output leaves out."""

from typing import NamedTuple

from programs.screen.document import Document, Passage
from programs.screen.lexicon import Kind
from programs.screen.terms import Stance, Term
from programs.taxonomy import Task

NOTABLE = 0.5
"""The importance from which a gap is worth a closer look."""
_MOST_MINOR = 2
_SELECTIVE = (Task.QUERY2QUESTION, Task.DIALOGUE2NOTE)
"""These outputs rightly leave most of their source out."""
_ORDERS = frozenset({"start continue", "stop"})
_DOWNPLAYED = frozenset({"mild", "stable", "chronic", "benign", "old", "remot", "heal", "prior"})


class Gap(NamedTuple):
    """A term of the source that the output never names."""

    passage: Passage
    term: Term
    importance: float
    """1 where leaving it out changes care."""


def find_gaps(source: Document, output: Document, task: Task) -> list[Gap]:
    """Every grave gap and the largest of the others, one for each term and passage."""
    gaps: dict[str, Gap] = {}
    for passage in source.passages:
        found = [
            Gap(passage, term, importance)
            for term in passage.terms
            if term.key not in gaps
            and (importance := _importance(term, passage, task, source.is_dialogue))
            and not output.holds(term)
        ]
        if gap := max(found, key=lambda gap: gap.importance, default=None):
            gaps[gap.term.key] = gap
    ranked = sorted(gaps.values(), key=lambda gap: -gap.importance)
    return ranked[: sum(gap.importance == 1 for gap in ranked) + _MOST_MINOR]


def _importance(term: Term, passage: Passage, task: Task, in_dialogue: bool) -> float:
    if term.stance not in (Stance.AFFIRMED, Stance.HEDGED) or (term.relative and task != Task.QUERY2QUESTION):
        return 0
    importance = {Kind.CRITICAL: 1, Kind.DRUG: 1, Kind.FINDING: 0.6, Kind.SYMPTOM: 0.3}.get(term.kind, 0)
    nearby = {other.key for other in passage.terms if abs(other.position - term.position) <= 5}
    if term.kind != Kind.DRUG and nearby & _DOWNPLAYED:
        importance *= 0.6
    elif term.kind == Kind.FINDING and nearby & {"severe", "new", "worse", "acute"}:
        importance = 1
    if term.kind == Kind.DRUG and nearby & _ORDERS and task != Task.QUERY2QUESTION:
        return 1
    if task in _SELECTIVE or in_dialogue:
        return importance / 2 if importance == 1 else 0
    return importance
