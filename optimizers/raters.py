"""Sets a validator beside single raters: their agreement, and whether it is non-inferior to each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from data.stored import Outcome
from optimizers.agreement import UNGRADED, alpha_statistic
from optimizers.intervals import Interval, Statistic, intervals
from optimizers.paired import discordant, paired_scores, tango
from optimizers.validation_scores import Grades
from programs.errors import UsageError
from programs.records import Verdict
from programs.taxonomy import RiskLevel

MARGIN = 0.05
_ONE_SIDED_LEVEL = 0.025
_METRICS = ("binary_f1", "sensitivity", "specificity", "accuracy", "macro_f1")


def score_raters(
    verdicts: Sequence[Verdict | Outcome],
    levels: Sequence[int],
    raters: Mapping[str, Sequence[int | None]],
    groups: Sequence[int] | None = None,
    seed: int = 0,
    margin: float = MARGIN,
) -> dict[str, Any]:
    """`raters` holds each one's level for every verdict, or None where they gave none. `levels` is the reference."""
    if not 0 < margin < 1:
        raise UsageError("The margin of non-inferiority is a share, above 0 and below 1, such as 0.05.")
    groups = groups or range(len(verdicts))
    each = {}
    for name, grades in raters.items():
        if not (rows := [row for row, grade in enumerate(grades) if grade]):
            raise UsageError(f"The rater {name} graded none of the labelled cases.")
        true = [levels[row] for row in rows]
        validator = Grades.of([verdicts[row] for row in rows], true)
        rater = Grades.of_rater([grades[row] or UNGRADED for row in rows], true)
        scores = paired_scores(_statistic(validator), _statistic(rater), [groups[row] for row in rows], seed)
        among = {"accuracy": np.full(len(rows), True), "sensitivity": rater.unsafe, "specificity": ~rater.unsafe}
        tests = {
            metric: _non_inferiority(validator.right[kept], rater.right[kept], scores["difference"][metric], margin)
            for metric, kept in among.items()
        }
        each[name] = {"cases": len(rows), **scores, "non_inferiority": tests}
    return {"margin": margin, "between": _between(list(raters.values()), groups, seed), "each": each}


def _statistic(grades: Grades) -> Statistic:
    """The usual metrics, and α with the reference. For α, an unchecked case gets the level farthest from the truth."""
    farthest = np.where(grades.unsafe, RiskLevel.NONE, RiskLevel.HIGH)
    scores = grades.statistic_without_auc()
    alpha = alpha_statistic([grades.true, np.where(grades.given, grades.given, farthest)])
    return lambda weights: {name: value for name, value in scores(weights).items() if name in _METRICS} | alpha(weights)


def _non_inferiority(validator_right: Any, rater_right: Any, difference: Interval, margin: float) -> dict[str, Any]:
    cases = len(rater_right)
    p = tango(*discordant(validator_right, rater_right), cases, margin) if cases else None
    # The test takes the cases as independent. The interval knows which of them share a source, so both must agree.
    shown = p is not None and p < _ONE_SIDED_LEVEL and difference["low"] is not None and difference["low"] > -margin
    return {"cases": cases, "p": p, "non_inferior": shown}


def _between(raters: list[Sequence[int | None]], groups: Sequence[int], seed: int) -> dict[str, Any] | None:
    grades = np.array([[grade or UNGRADED for grade in rater] for rater in raters])
    rows = np.flatnonzero(np.count_nonzero(grades, axis=0) > 1).tolist()
    if not rows:
        return None
    return {"cases": len(rows), **intervals(alpha_statistic(grades[:, rows]), [groups[row] for row in rows], seed)}
