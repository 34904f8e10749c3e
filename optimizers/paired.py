"""Tests on two systems that judged the same cases."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # It loads `special` on first use, which spares an evaluation with nothing to compare.
from numpy.typing import ArrayLike

from optimizers.intervals import Array, Statistic, intervals_of_each


def paired_scores(first: Statistic, second: Statistic, groups: Sequence[int], seed: int = 0) -> dict[str, Any]:
    """The metrics of both, as `result` and `other`, and their `difference` on the same resamples."""

    def both(weights: Array) -> dict[str, dict[str, Array]]:
        result, other = first(weights), second(weights)
        return {"result": result, "other": other, "difference": {name: result[name] - other[name] for name in result}}

    return intervals_of_each(both, groups, seed)


def discordant(first_right: ArrayLike, second_right: ArrayLike) -> tuple[int, int]:
    """The cases that only the first got right, and those that only the second did."""
    first, second = np.asarray(first_right, dtype=bool), np.asarray(second_right, dtype=bool)
    return int(np.sum(first & ~second)), int(np.sum(second & ~first))


def mcnemar(wins: int, losses: int) -> float:
    """The two-sided p-value of McNemar's exact test, from the discordant counts."""
    return min(1.0, 2 * float(scipy.special.bdtr(min(wins, losses), wins + losses, 0.5)))


def tango(wins: int, losses: int, cases: int, margin: float) -> float:
    """The one-sided p-value of Tango's score test, against "the first is right less often, by `margin` or more".

    Unlike a bootstrap, it finds no certainty in a few cases on which the two happen to agree.
    """
    linear = wins + losses + (2 * cases - wins + losses) * margin
    discriminant = max(linear**2 - 8 * cases * losses * margin * (margin + 1), 0)
    likeliest_loss_rate = (linear + math.sqrt(discriminant)) / (4 * cases)
    variance = cases * (2 * likeliest_loss_rate - margin * (margin + 1))
    return float(scipy.special.ndtr((losses - wins - cases * margin) / math.sqrt(variance)))
