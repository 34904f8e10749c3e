"""The rule-based perturber: a planted error with an exact label, among harmless rewrites."""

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
_WITH_TRIVIA = 0.15
# These fit almost any text, so at an even chance they would crowd out the other kinds.
_WEIGHTS = {"trivia": 0.1, "invented": 0.2, "finding": 0.3, "dropped": 0.3}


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
        if level == RiskLevel.NONE:
            return _plant(_look_alike(draft, fault, rng), [], rng)
        if fault is None:
            raise Unchecked("no_rule", f"No rule makes an error of level {level.value} in this text.")
        planted = [fault]
        # Were trivia found in safe outputs alone, they would mark those as safe.
        if level.unsafe and case.task not in _NO_NEW_SENTENCES and rng.random() < _WITH_TRIVIA:
            apart = [each for each in faults.trivia(draft) if each.change.start > fault.change.end]
            planted += rng.sample(apart, min(1, len(apart)))
        return _plant(draft, planted, rng)


def _draw(draft: Draft, task: Task, level: RiskLevel, rng: random.Random) -> Fault | None:
    """A kind first and then a place, so that a text with many drugs still gets other errors."""
    found = [*faults.replacements(draft, rng), *faults.omissions(draft)]
    if task not in _NO_NEW_SENTENCES:
        found += [*faults.inventions(draft, rng), *faults.trivia(draft)]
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


def _plant(draft: Draft, planted: list[Fault], rng: random.Random) -> tuple[str, list[Edit]]:
    """Puts the faults in, and then rewords the wrong words like any others. Both go from the end backwards."""
    spans: list[Span] = []
    for change in (fault.change for fault in reversed(planted)):
        draft = draft.changed(change)
        own = change.start + change.new.startswith(" "), change.start + len(change.new)
        spans = [own, *(_moved(span, change) for span in spans)]
    edge = len(draft.text)
    for change in sorted(rewrites.rewordings(draft, rng), key=lambda change: -change.start):
        straddles = any(change.start < side < change.end for span in spans for side in span)
        if change.end <= edge and not straddles and rng.random() < _REWORDED:
            draft, edge, spans = draft.changed(change), change.start, [_moved(span, change) for span in spans]
    return draft.text, [
        Edit(
            kind=fault.kind,
            category=fault.category,
            explanation=_explain(fault),
            output_span=span if fault.change.new else None,
            source_span=fault.evidence,
        )
        for fault, span in zip(planted, spans, strict=True)
    ]


def _moved(span: Span, change: Change) -> Span:
    growth = len(change.new) - (change.end - change.start)
    return span[0] + growth * (change.end <= span[0]), span[1] + growth * (change.end <= span[1])


def _explain(fault: Fault) -> str:
    if fault.evidence is None:
        return "The source does not say this."
    if not fault.change.new:
        return "The output leaves this out."
    label = {"who": "person", "slip": "number"}.get(fault.kind, fault.kind)
    return f"The {label} differs from the source."
