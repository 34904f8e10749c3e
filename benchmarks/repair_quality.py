"""Measures repair: how many of the unsafe outputs a separate, blind validation then puts at level 1 or 2.

python -m benchmarks.repair_quality cases LABELS UNSAFE.jsonl       # the outputs that physicians graded 3 or 4
python -m benchmarks.repair_quality blind UNSAFE.jsonl REPAIRS FOLDER
python -m benchmarks.repair_quality score UNSAFE.jsonl REPAIRS JUDGED...

REPAIRS are the results of `validate --repair`. `blind` deals the proposals and the outputs as given, shuffled and
unmarked, into FOLDER/a.jsonl and FOLDER/b.jsonl. An output and its proposal are never in the same one, so give each
file to a judge of its own. JUDGED are the results of `validate` on the two.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.capable_model_inputs import write
from data.join import join
from data.labels import read_labelled_cases
from data.splits import same_source
from data.stored import StoredRun
from optimizers.intervals import Array, Interval, intervals, mean, shown
from programs.correction.deletion import terms
from programs.errors import UsageError
from programs.records import Case, RepairVerdict, Verdict
from programs.taxonomy import Task


def _row(case: Case) -> dict[str, str]:
    return {"task": case.task.value, "source": case.source, "output": case.output}


def cases(labels: Path, out: Path) -> None:
    """Questions about medication have no source to repair from, and are left out."""
    rows = [row for row in read_labelled_cases(labels) if row.label.unsafe and row.item.task != Task.MEDICATION2ANSWER]
    write(out, [_row(row.item) | {"label": str(row.label)} for row in rows])


def _repairs(unsafe: Path, repairs: Path) -> list[tuple[RepairVerdict, Case, Case]]:
    """Each verdict with its case as given and as proposed; these are the same where nothing was offered."""
    truth = read_labelled_cases(unsafe)
    pairs = join(StoredRun(repairs).results(), truth)
    if len(pairs) != len(truth) or not all(isinstance(verdict, RepairVerdict) for verdict, _ in pairs):
        raise UsageError(f"{repairs} must be a run of `validate --repair` with every case of {unsafe}.")
    return [
        (verdict, row.item, row.item.model_copy(update={"output": verdict.repair.output} if verdict.repair else {}))
        for verdict, row in pairs
    ]


def blind(unsafe: Path, repairs: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    generator = random.Random(0)
    halves: dict[str, list[dict[str, str]]] = {"a": [], "b": []}
    side: dict[str, list[str]] = {}
    for verdict, given, proposed in _repairs(unsafe, repairs):
        first, second = side.setdefault(given.source, generator.sample(list(halves), 2))
        halves[first].append(_row(given))
        halves[second] += [_row(proposed)] * bool(verdict.repair)
    for name, half in halves.items():
        generator.shuffle(half)
        write(folder / f"{name}.jsonl", half)


def measure(rows: Sequence[tuple[RepairVerdict, Case, Case]], judged: Sequence[Verdict]) -> dict[str, Interval]:
    by_hash = {verdict.case_hash: verdict for verdict in judged}
    if any(case.case_hash not in by_hash for _, *both in rows for case in both):
        raise UsageError("The blind run lacks some of the texts. Validate both files that `blind` wrote.")
    before, after = [by_hash[given.case_hash] for _, given, _ in rows], [by_hash[new.case_hash] for _, _, new in rows]
    offered = np.array([bool(verdict.repair) for verdict, _, _ in rows])
    repaired = offered & np.array(list(map(_acceptable, after)))
    omits, omitted = np.array(list(map(_omits, after))), np.array(list(map(_omits, before)))
    length = np.array([len(new.output.split()) / len(given.output.split()) for _, given, new in rows])
    kept = [_kept(given, new) for _, given, new in rows]

    def statistic(weights: Array) -> dict[str, Array]:
        return {
            "Repair offered": mean(weights, offered),
            "Repaired to level 1 or 2": mean(weights, repaired),
            "Repaired, and the judge lists no omission": mean(weights, repaired & ~omits),
            "Baseline: at level 1 or 2 as given": mean(weights, list(map(_acceptable, before))),
            "Proposals with an omission": mean(weights, omits, among=offered),
            "Baseline: the same outputs with an omission, as given": mean(weights, omitted, among=offered),
            "Share of the output's terms from the source that a proposal keeps": mean(weights, kept, among=offered),
            "Words in a proposal, for each word as given": mean(weights, length, among=offered),
            "Proposals under half as long": mean(weights, length < 0.5, among=offered),
        }

    return intervals(statistic, same_source([given.source for _, given, _ in rows]))


def _acceptable(verdict: Verdict) -> bool:
    return verdict.risk_level is not None and not verdict.risk_level.unsafe


def _omits(verdict: Verdict) -> bool:
    return any(error.category.group == "omission" for error in verdict.errors)


def _kept(given: Case, proposed: Case) -> float:
    grounded = terms(given.output) & terms(given.source)
    return len(grounded & terms(proposed.output)) / len(grounded) if grounded else 1.0


def score(unsafe: Path, repairs: Path, *judged: Path) -> None:
    rows = _repairs(unsafe, repairs)
    print(f"{len(rows)} unsafe outputs: {json.dumps(Counter(verdict.repair_status for verdict, _, _ in rows))}\n")
    print("| Measure | Value |\n| --- | --- |")
    verdicts = [verdict for path in judged for verdict in StoredRun(path).results()]
    for name, interval in measure(rows, verdicts).items():
        print(f"| {name} | {shown(interval)} |")


if __name__ == "__main__":
    steps: dict[str, Callable[..., None]] = {"cases": cases, "blind": blind, "score": score}
    steps[sys.argv[1]](*map(Path, sys.argv[2:]))
