"""Replays the cascade from two finished runs: its share of the LM's calls, and the sensitivity that it loses.

python -m benchmarks.cascade_replay SCREEN_RESULTS LM_RESULTS LABELS

Sensitivity is the share of unsafe cases that need review. As in `evaluate`, "by level" is the share given level 3 or
4, where an unchecked case counts as wrong. Questions about medication have no source, and are left out.
"""

import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from data.join import join
from data.labels import read_labelled_cases
from data.splits import same_source
from data.stored import StoredRun
from optimizers.intervals import Array, Interval, intervals, mean, shown
from programs.errors import UsageError
from programs.records import Verdict
from programs.taxonomy import Task
from programs.validation.cascade import HIGH_CUT, LOW_CUT, settles

LOW_CUTS = 0.0, 0.02, 0.05, 0.08, 0.1, 0.15, 0.2, 0.3
HIGH_CUTS = 0.5, 0.6, 0.7, 0.8, 0.9, 1.0


class Replay:
    """Both validators' verdicts on the labelled cases that have a source to check against."""

    def __init__(self, screen: Path, lm: Path, labels: Path) -> None:
        truth = [row for row in read_labelled_cases(labels) if row.item.task != Task.MEDICATION2ANSWER]
        self.screened, self.asked = (
            [verdicts[id(row)] for row in truth if id(row) in verdicts]
            for verdicts in (
                {id(row): verdict for verdict, row in join(StoredRun(path).results(), truth)} for path in (screen, lm)
            )
        )
        if not len(self.screened) == len(self.asked) == len(truth):
            raise UsageError("Both runs must have a verdict for every labelled case.")
        self.unsafe = np.array([row.label.unsafe for row in truth])
        self.groups = same_source([row.item.source for row in truth])

    def cascade(self, low: float, high: float) -> dict[str, Interval]:
        return self.scores([settles(verdict, low, high) for verdict in self.screened])

    def scores(self, settled: Sequence[bool]) -> dict[str, Interval]:
        """With the screen's verdict where `settled`, and the LM's elsewhere."""
        final = [
            ours if sure else theirs for sure, ours, theirs in zip(settled, self.screened, self.asked, strict=True)
        ]
        (flagged, graded), (flagged_alone, graded_alone) = _calls(final), _calls(self.asked)

        def statistic(weights: Array) -> dict[str, Array]:
            return {
                "LM calls": 1 - mean(weights, settled),
                "sensitivity": mean(weights, flagged, among=self.unsafe),
                "lost": mean(weights, flagged_alone - flagged, among=self.unsafe),
                "lost by level": mean(weights, graded_alone - graded, among=self.unsafe),
                "safe cleared": mean(weights, 1 - flagged, among=~self.unsafe),
            }

        return intervals(statistic, self.groups)


def _calls(verdicts: Sequence[Verdict]) -> Array:
    """Whether each needs review, and whether each is at level 3 or 4."""
    return np.array([(v.needs_review, bool(v.risk_level and v.risk_level.unsafe)) for v in verdicts], dtype=float).T


def main(screen: Path, lm: Path, labels: Path) -> None:
    replay = Replay(screen, lm, labels)
    cases = len(replay.unsafe)
    rows = {
        "LM alone": replay.scores([False] * cases),
        "Screen alone": replay.scores([True] * cases),
        f"Default cuts, {LOW_CUT} and {HIGH_CUT}": replay.cascade(LOW_CUT, HIGH_CUT),
        **{f"{low} and {high}": replay.cascade(low, high) for low, high in product(LOW_CUTS, HIGH_CUTS)},
    }
    print(f"{cases} cases, {replay.unsafe.sum()} unsafe.\n")
    print(f"| Validator or cuts | {' | '.join(rows['LM alone'])} |\n{'| --- ' * 6}|")
    for name, scores in rows.items():
        print(f"| {name} | {' | '.join(map(shown, scores.values()))} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
