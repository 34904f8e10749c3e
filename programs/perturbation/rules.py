"""The rule-based perturber: one planted error with an exact label, among harmless rewrites."""

import random
from collections.abc import Iterable
from typing import Any

from programs.errors import Unchecked
from programs.perturbation import faults, rewrites
from programs.perturbation.base import BasePerturber
from programs.perturbation.draft import Change, Draft
from programs.perturbation.faults import Fault
from programs.perturbation.lexicon import table
from programs.perturbation.records import Edit
from programs.records import Case, Span, digest
from programs.taxonomy import RiskLevel, Task

RULES = "rules"

_COPY_WILL_DO = Task.GENERAL, Task.FULL_NOTE
# A question or its answer is no chart: a sentence about "the patient" would stand out in it.
_NO_NEW_SENTENCES = Task.QUERY2QUESTION, Task.MEDICATION2ANSWER
_REWORDED = 0.6
_REORDERED = 0.4
_TRIMMED = 0.4
_PADDED = 0.15
_RESIZING = "invented", "dropped"
# These fit almost any text, so at an even chance they would crowd out the other kinds.
_WEIGHTS = {"invented": 0.1, "finding": 0.3, "dropped": 0.3}


class RulePerturber(BasePerturber):
    """Edits a faithful reference, or else the source itself, with no model. English only.

    The same seed and inputs give the same output. The labels are exact if the reference is faithful.
    """

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.seed = seed

    @property
    def name(self) -> str:
        return RULES

    @property
    def concurrency(self) -> int:
        return 1

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"seed": self.seed, "lists": digest(*map(table, ("terms", "faults", "phrases")))}

    def write(self, case: Case, level: RiskLevel) -> tuple[str, list[Edit]]:
        if case.task == Task.BHC2SPANISH:
            raise Unchecked("no_rule", "The rules know English only.")
        if not case.output and (case.task not in _COPY_WILL_DO or case.instruction):
            raise Unchecked("no_reference", "Rules cannot do this task: they need a reference output to edit.")
        rng = random.Random(digest(self.seed, case.case_hash, level))
        draft = Draft(case.source, case.output or case.source.strip())
        if rng.random() < _REORDERED:
            draft = _with_one(draft, rewrites.reorderings(draft), rng)
        if rng.random() < _TRIMMED:
            draft = _with_one(draft, rewrites.trimmings(draft), rng)
        # A clean output draws a fault too, and gets its harmless look-alike, so that length tells nothing.
        fault = _draw(draft, case.task, level if level > RiskLevel.NONE else RiskLevel(rng.choice([3, 4])), rng)
        if fault and fault.kind not in _RESIZING and case.task not in _NO_NEW_SENTENCES and rng.random() < _PADDED:
            after_it = (each for each in rewrites.paddings(draft, rng) if each.start > fault.change.end)
            draft = _with_one(draft, after_it, rng)
        if level == RiskLevel.NONE:
            return _reword(_look_alike(draft, fault, rng), None, rng)[0], []
        if fault is None:
            raise Unchecked("no_rule", f"No rule makes an error of level {level.value} in this text.")
        change = fault.change
        wrong = (change.start + change.new.startswith(" "), change.start + len(change.new)) if change.new else None
        output, wrong = _reword(draft.changed(change), wrong, rng)
        edit = Edit(
            kind=fault.kind,
            category=fault.category,
            explanation=_explain(fault),
            output_span=wrong,
            source_span=fault.evidence,
        )
        return output, [edit]


def _draw(draft: Draft, task: Task, level: RiskLevel, rng: random.Random) -> Fault | None:
    """A kind first and then a place, so that a text with many drugs still gets other errors."""
    found = [*faults.replacements(draft, rng), *faults.omissions(draft)]
    if task not in _NO_NEW_SENTENCES:
        found += faults.inventions(draft, rng)
    by_kind: dict[str, list[Fault]] = {}
    for fault in found:
        if fault.level == level:
            by_kind.setdefault(fault.kind, []).append(fault)
    weights = [_WEIGHTS.get(kind, 1) for kind in by_kind]
    return rng.choice(rng.choices(list(by_kind.values()), weights)[0]) if by_kind else None


def _look_alike(draft: Draft, fault: Fault | None, rng: random.Random) -> Draft:
    if fault and fault.kind == "invented":
        return _with_one(draft, rewrites.paddings(draft, rng), rng)
    if fault and fault.kind == "dropped":
        return _with_one(draft, rewrites.trimmings(draft), rng)
    return draft


def _with_one(draft: Draft, changes: Iterable[Change], rng: random.Random) -> Draft:
    possible = list(changes)
    return draft.changed(rng.choice(possible)) if possible else draft


def _reword(draft: Draft, wrong: Span | None, rng: random.Random) -> tuple[str, Span | None]:
    """Rewords the wrong words like any others, from the end backwards, and keeps track of where they are."""
    edge = len(draft.text)
    for change in sorted(rewrites.rewordings(draft, rng), key=lambda change: -change.start):
        straddles = wrong and any(change.start < side < change.end for side in wrong)
        if change.end > edge or straddles or rng.random() >= _REWORDED:
            continue
        draft, edge = draft.changed(change), change.start
        if wrong:
            growth = len(change.new) - (change.end - change.start)
            wrong = wrong[0] + growth * (change.end <= wrong[0]), wrong[1] + growth * (change.end <= wrong[1])
    return draft.text, wrong


def _explain(fault: Fault) -> str:
    if fault.evidence is None:
        return "The source does not say this."
    if not fault.change.new:
        return "The output leaves this out."
    label = {"who": "person", "slip": "number"}.get(fault.kind, fault.kind)
    return f"The {label} differs from the source."
