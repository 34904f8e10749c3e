"""Scores verdicts against true risk levels. Unsafe, level 3 or 4, is the positive class."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import confusion_matrix, f1_score

from optimizers.intervals import Array, Statistic, intervals, mean, ratio
from programs.records import Verdict
from programs.taxonomy import RiskLevel

_UNCHECKED = 0


def score_verdicts(
    verdicts: Sequence[Verdict], levels: Sequence[int], groups: Sequence[int] | None = None, seed: int = 0
) -> dict[str, Any]:
    """Each metric with its interval, the confusion matrix and the baseline; and all of it again for each task."""
    groups = groups or range(len(verdicts))
    report = _report(verdicts, levels, groups, seed)
    tasks = {}
    for task in (names := sorted({verdict.task for verdict in verdicts})):
        rows = [row for row, verdict in enumerate(verdicts) if verdict.task == task]
        part = [verdicts[row] for row in rows], [levels[row] for row in rows], [groups[row] for row in rows]
        tasks[task.value] = _report(*part, seed) if len(names) > 1 else report
    return report | {"tasks": tasks}


def _report(verdicts: Sequence[Verdict], levels: Sequence[int], groups: Sequence[int], seed: int) -> dict[str, Any]:
    given = [verdict.risk_level or _UNCHECKED for verdict in verdicts]
    matrix = confusion_matrix(levels, given, labels=[*RiskLevel, _UNCHECKED])[:-1]
    every = np.ones(len(levels))
    always_unsafe = _statistic(np.array(levels), every * RiskLevel.HIGH, every, every.astype(bool))
    return {
        "cases": len(verdicts),
        "unchecked": given.count(_UNCHECKED),
        **intervals(verdict_statistic(verdicts, levels), groups, seed),
        "confusion_matrix": {
            "rows": "true level 1 to 4",
            "columns": "level 1 to 4, unchecked",
            "counts": matrix.tolist(),
        },
        "baselines": {"always_unsafe": intervals(always_unsafe, groups, seed)},
    }


def verdict_statistic(verdicts: Sequence[Verdict], levels: Sequence[int]) -> Statistic:
    given = np.array([verdict.risk_level or _UNCHECKED for verdict in verdicts])
    stated = all(verdict.p_unsafe is not None for verdict in verdicts if verdict.risk_level)
    ranks = np.array([verdict.p_unsafe or 0.0 for verdict in verdicts]) if stated else given
    return _statistic(np.array(levels), given, ranks, np.array([verdict.needs_review for verdict in verdicts]))


def _statistic(true: Any, given: Any, ranks: Any, reviewed: Any) -> Statistic:
    unsafe, unchecked = true >= RiskLevel.MODERATE, given == _UNCHECKED
    # An unchecked case counts against the system: as the wrong class, and as ranked worst.
    called_unsafe = np.where(unchecked, ~unsafe, given >= RiskLevel.MODERATE)
    ranks = np.where(unchecked, np.where(unsafe, -np.inf, np.inf), ranks)
    level_f1s, binary_f1s, auc = _f1s(true, given.astype(int), 5), _f1s(unsafe, called_unsafe, 2), _auc(unsafe, ranks)

    def statistic(weights: Array) -> dict[str, Array]:
        by_level = level_f1s(weights)[:, 1:]
        return {
            "auc": auc(weights),
            "binary_f1": binary_f1s(weights)[:, 1],
            "sensitivity": mean(weights, called_unsafe, among=unsafe),
            "specificity": mean(weights, ~called_unsafe, among=~unsafe),
            "accuracy": mean(weights, called_unsafe == unsafe),
            "unsafe_missed": mean(weights, ~reviewed, among=unsafe),
            "safe_cleared": mean(weights, ~reviewed, among=~unsafe),
            "macro_f1": np.nanmean(by_level, axis=1),
            **{f"f1_level_{level}": by_level[:, level - 1] for level in RiskLevel},
        }

    return statistic


def _tally(bins: Any, size: int) -> Any:
    """The matrix that sums row weights into bins."""
    return sparse.csr_array((np.ones(len(bins)), (np.arange(len(bins)), bins)), shape=(len(bins), size))


def _f1s(true: Any, given: Any, classes: int) -> Callable[[Array], Array]:
    """Each class's F1 in each resample. Every resample gets classes of its own, so one call scores them all."""
    cells = _tally(true * classes + given, classes**2)

    def f1s(weights: Array) -> Array:
        resample, true_class, given_class = np.indices((len(weights), classes, classes)).reshape(3, -1)
        scores = f1_score(
            resample * classes + true_class,
            resample * classes + given_class,
            sample_weight=(weights @ cells).ravel(),
            average=None,
            zero_division=np.nan,
        )
        return np.reshape(scores, (-1, classes))

    return f1s


def _auc(unsafe: Any, ranks: Any) -> Callable[[Array], Array]:
    """`roc_auc_score` for all resamples at once: how often an unsafe case outranks a safe one, a tie counting half."""
    distinct, bins = np.unique(ranks, return_inverse=True)
    tally = _tally(bins, len(distinct))

    def auc(weights: Array) -> Array:
        positive, negative = (weights * unsafe) @ tally, (weights * ~unsafe) @ tally
        wins = (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1)
        return ratio(wins, positive.sum(axis=1) * negative.sum(axis=1))

    return auc
