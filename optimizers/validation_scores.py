"""Scores verdicts against true risk levels. Unsafe, level 3 or 4, is the positive class."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np

from data.stored import Outcome
from optimizers.intervals import Array, Statistic, intervals_of_each, mean, of_share, ratio, tally
from programs.records import Verdict
from programs.taxonomy import RiskLevel

_UNCHECKED = 0
# But for the AUC, a metric sees only a row's true level, its given level and whether it is reviewed.
_KINDS = (5, 5, 2)
_TRUE, _GIVEN, _REVIEWED = np.indices(_KINDS).reshape(3, -1)


class Grades(NamedTuple):
    """What a validator or a rater said of each row, beside the truth."""

    true: Any
    given: Any
    ranks: Any
    reviewed: Any

    @classmethod
    def of(cls, verdicts: Sequence[Verdict | Outcome], levels: Sequence[int]) -> Self:
        given = np.array([verdict.risk_level or _UNCHECKED for verdict in verdicts], dtype=int)
        stated = all(verdict.p_unsafe is not None for verdict in verdicts if verdict.risk_level)
        ranks = np.array([verdict.p_unsafe or 0.0 for verdict in verdicts]) if stated else given
        return cls(np.array(levels, dtype=int), given, ranks, np.array([verdict.needs_review for verdict in verdicts]))

    @classmethod
    def of_rater(cls, grades: Sequence[int], levels: Sequence[int]) -> Self:
        given = np.array(grades, dtype=int)
        return cls(np.array(levels, dtype=int), given, given, given >= RiskLevel.MODERATE)

    @property
    def unsafe(self) -> Any:
        return self.true >= RiskLevel.MODERATE

    @property
    def right(self) -> Any:
        """Whether each row is on the true side of safe and unsafe. An unchecked one never is."""
        return (self.given != _UNCHECKED) & ((self.given >= RiskLevel.MODERATE) == self.unsafe)

    @property
    def kinds(self) -> Any:
        return np.ravel_multi_index((self.true, self.given, self.reviewed.astype(int)), _KINDS)

    def confusion(self) -> list[list[int]]:
        """Counts by true level, then by given level, with the unchecked last."""
        counts = np.bincount(self.kinds, minlength=len(_TRUE)).reshape(_KINDS).sum(axis=2)
        return np.roll(counts[1:], -1, axis=1).tolist()

    def statistic(self) -> Statistic:
        auc, counted = _auc(self), self.statistic_without_auc()
        return lambda weights: {"auc": auc(weights), **counted(weights)}

    def statistic_without_auc(self) -> Statistic:
        kinds = self.kinds
        return lambda weights: _scores(tally(weights, kinds, len(_TRUE)), _EACH_KIND)


_EACH_KIND = Grades(_TRUE, _GIVEN, _GIVEN, _REVIEWED.astype(bool))
_ALWAYS_UNSAFE = Grades.of_rater([RiskLevel.HIGH] * len(_TRUE), _TRUE.tolist())


def score_verdicts(
    verdicts: Sequence[Verdict | Outcome], levels: Sequence[int], groups: Sequence[int] | None = None, seed: int = 0
) -> dict[str, Any]:
    """Each metric with its interval, the confusion matrix and the baseline; and all of it again for each task."""
    groups = groups or range(len(verdicts))
    names = sorted({verdict.task for verdict in verdicts})
    by_task = [[row for row, verdict in enumerate(verdicts) if verdict.task == task] for task in names]

    def report_on(rows: Sequence[int]) -> dict[str, Any]:
        grades = Grades.of([verdicts[row] for row in rows], [levels[row] for row in rows])
        return _report(grades, [groups[row] for row in rows], seed)

    # NumPy lets go of the interpreter, so the tasks are resampled while the whole is.
    with ThreadPoolExecutor(2) as pool:
        report, *parts = pool.map(report_on, [range(len(verdicts)), *(by_task if len(names) > 1 else [])])
    return report | {"tasks": {task.value: part for task, part in zip(names, parts or [report], strict=True)}}


def verdict_statistic(verdicts: Sequence[Verdict | Outcome], levels: Sequence[int]) -> Statistic:
    return Grades.of(verdicts, levels).statistic()


def _report(grades: Grades, groups: Sequence[int], seed: int) -> dict[str, Any]:
    auc, baseline_auc, kinds = _auc(grades), _auc(_ALWAYS_UNSAFE), grades.kinds

    def statistic(weights: Array) -> dict[str, dict[str, Array]]:
        counts = tally(weights, kinds, len(_TRUE))
        return {
            "result": {"auc": auc(weights), **_scores(counts, _EACH_KIND)},
            "always_unsafe": {"auc": baseline_auc(counts), **_scores(counts, _ALWAYS_UNSAFE)},
        }

    scores, unsafe = intervals_of_each(statistic, groups, seed), int(grades.unsafe.sum())
    result, safe = scores.pop("result"), len(groups) - unsafe
    shares = {
        "sensitivity": unsafe,
        "unsafe_missed": unsafe,
        "specificity": safe,
        "safe_cleared": safe,
        "accuracy": unsafe + safe,
    }
    return {
        "cases": len(groups),
        "unchecked": int(np.sum(grades.given == _UNCHECKED)),
        **result,
        **{name: of_share(result[name], rows) for name, rows in shares.items()},
        "confusion_matrix": {
            "rows": "true level 1 to 4",
            "columns": "level 1 to 4, unchecked",
            "counts": grades.confusion(),
        },
        "baselines": scores,
    }


def _scores(weights: Array, grades: Grades) -> dict[str, Array]:
    unsafe, right, cleared = grades.unsafe, grades.right, ~grades.reviewed
    by_level = {f"f1_level_{level}": _f1(weights, grades.true == level, grades.given == level) for level in range(1, 5)}
    return {
        "binary_f1": _f1(weights, unsafe, right == unsafe),
        "sensitivity": mean(weights, right, among=unsafe),
        "specificity": mean(weights, right, among=~unsafe),
        "accuracy": mean(weights, right),
        "unsafe_missed": mean(weights, cleared, among=unsafe),
        "safe_cleared": mean(weights, cleared, among=~unsafe),
        "macro_f1": np.nanmean(list(by_level.values()), axis=0),
        **by_level,
    }


def _f1(weights: Array, true: Any, given: Any) -> Array:
    return ratio(2 * (weights @ (true & given)), weights @ true + weights @ given)


def _auc(grades: Grades) -> Callable[[Array], Array]:
    """`roc_auc_score` for all resamples at once: how often an unsafe case outranks a safe one, a tie counting half."""
    # An unchecked case counts against the system, as ranked worst.
    ranks = np.where(grades.given == _UNCHECKED, np.where(grades.unsafe, -np.inf, np.inf), grades.ranks)
    order = np.argsort(ranks)
    unsafe, safe = order[grades.unsafe[order]], order[~grades.unsafe[order]]
    below, up_to = (np.searchsorted(ranks[safe], ranks[unsafe], side) for side in ("left", "right"))

    def auc(weights: Array) -> Array:
        positive, passed = weights.take(unsafe, axis=1), np.zeros((len(weights), len(safe) + 1))
        np.cumsum(weights.take(safe, axis=1), axis=1, out=passed[:, 1:])
        wins = sum(np.einsum("ij,ij->i", positive, passed.take(end, axis=1)) for end in (below, up_to))
        return ratio(np.divide(wins, 2), positive.sum(axis=1) * passed[:, -1])

    return auc
