"""Krippendorff's α, for all resamples at once."""

import numpy as np
from numpy.typing import ArrayLike

from optimizers.intervals import Array, Statistic, alike, ratio, tally
from programs.taxonomy import RiskLevel

UNGRADED = 0


def alpha_statistic(grades: ArrayLike) -> Statistic:
    """α of the four levels as ordinal values, and of safe against unsafe. `grades` has a line for each rater."""
    by_level = (np.asarray(grades)[:, :, None] == np.array(RiskLevel)).sum(axis=0)
    patterns, kinds = alike(by_level)
    by_side = patterns.reshape(-1, 2, 2).sum(axis=2)

    def statistic(weights: Array) -> dict[str, Array]:
        counts = tally(weights, kinds, len(patterns))
        return {"alpha_ordinal": _alpha(counts, patterns), "alpha_binary": _alpha(counts, by_side)}

    return statistic


def _alpha(weights: Array, units: Array) -> Array:
    """`units` counts how often each case got each value. For two values, the ordinal α is the nominal one."""
    raters = units.sum(axis=1)
    pairs = units[:, :, None] * (units[:, None, :] - np.eye(units.shape[1]))
    coincidences = np.einsum("ru,uck->rck", weights / np.maximum(raters - 1, 1), pairs)
    totals = coincidences.sum(axis=2)
    midranks = totals.cumsum(axis=1) - totals / 2
    distances = (midranks[:, :, None] - midranks[:, None, :]) ** 2
    observed = (coincidences * distances).sum(axis=(1, 2))
    expected = np.einsum("rc,rk,rck->r", totals, totals, distances)
    return 1 - ratio((totals.sum(axis=1) - 1) * observed, expected)
