"""Bootstrap intervals, resampling whole groups of related rows."""

from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Statistic = Callable[[Array], dict[str, Array]]
"""From weights, with one line for each resample and one column for each row, to each metric in each resample."""
Interval = dict[str, float | None]
"""`value`, `low` and `high`; null where a metric is undefined."""

RESAMPLES = 1000
_Z = NormalDist().inv_cdf(0.975)
_CELLS_AT_ONCE = 400_000  # Few enough to stay in the processor's cache.


def intervals(statistic: Statistic, groups: Sequence[int], seed: int = 0) -> dict[str, Interval]:
    """Each metric with its 95% percentile interval."""
    values = statistic(np.ones((1, len(groups))))
    draws = [statistic(weights) for weights in _resamples(groups, seed)]
    return {name: _interval(value[0], np.concatenate([draw[name] for draw in draws])) for name, value in values.items()}


def of_share(interval: Interval, rows: int) -> Interval:
    """Widened to Wilson's interval where that reaches further. No resample of 14 rows without a miss has one."""
    share, low, high = interval["value"], interval["low"], interval["high"]
    if share is None or low is None or high is None:
        return interval
    middle, reach = rows * share + _Z**2 / 2, _Z * (rows * share * (1 - share) + _Z**2 / 4) ** 0.5
    least, most = np.clip(np.array([middle - reach, middle + reach]) / (rows + _Z**2), 0, 1).tolist()
    return {"value": share, "low": min(low, least), "high": max(high, most)}


def difference(after: Statistic, before: Statistic) -> Statistic:
    """The paired difference: both sides are scored on the same resamples."""

    def subtract(weights: Array) -> dict[str, Array]:
        earlier = before(weights)
        return {name: value - earlier[name] for name, value in after(weights).items()}

    return subtract


def intervals_of_each(
    statistic: Callable[[Array], dict[str, dict[str, Array]]], groups: Sequence[int], seed: int = 0
) -> dict[str, dict[str, Interval]]:
    """`intervals` for several named sets of metrics, from one pass over the resamples."""

    def flat(weights: Array) -> dict[Any, Array]:
        return {(part, name): value for part, scores in statistic(weights).items() for name, value in scores.items()}

    found: dict[Any, Interval] = intervals(flat, groups, seed)
    parts: dict[str, dict[str, Interval]] = {}
    for (part, name), interval in found.items():
        parts.setdefault(part, {})[name] = interval
    return parts


def alike(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The distinct rows of a table of small counts, and which of them each row is: the bins for `tally`."""
    # np.unique(axis=0) gives the same, twenty times slower.
    codes = np.ravel_multi_index(tuple(rows.T), rows.max(axis=0) + 1)
    _, first, bins = np.unique(codes, return_index=True, return_inverse=True)
    return rows[first], bins


def tally(weights: Array, bins: NDArray[np.intp], size: int) -> Array:
    """The weight in each bin, in each resample. Rows that are alike can then be scored as one."""
    return np.array([np.bincount(bins, line, size) for line in weights], dtype=float)


def mean(weights: Array, values: ArrayLike, among: ArrayLike = True) -> Array:
    """The mean of `values` over the rows `among`, in each resample."""
    counted = np.broadcast_to(np.asarray(among, dtype=float), weights.shape[1])
    return ratio(weights @ (np.asarray(values, dtype=float) * counted), weights @ counted)


def ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def shown(interval: Interval) -> str:
    """The value and its interval, for a person."""
    value, low, high = interval["value"], interval["low"], interval["high"]
    return "undefined" if value is None else f"{value:.3f} [{low:.3f}, {high:.3f}]"


def _resamples(groups: Sequence[int], seed: int) -> Iterator[Array]:
    names, member_of = np.unique(groups, return_inverse=True)
    generator, step = np.random.default_rng(seed), max(1, _CELLS_AT_ONCE // len(groups))
    alone = np.array_equal(member_of, np.arange(len(groups)))
    for done in range(0, RESAMPLES, step):
        weights = np.empty((min(step, RESAMPLES - done), len(groups)))
        for line in weights:
            times = np.bincount(generator.integers(len(names), size=len(names)), minlength=len(names))
            line[:] = times if alone else times[member_of]
        yield weights


def _interval(value: float, draws: Array) -> Interval:
    if np.isnan(value) or np.isnan(draws).all():
        return dict.fromkeys(("value", "low", "high"))
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return {"value": float(value), "low": float(low), "high": float(high)}
