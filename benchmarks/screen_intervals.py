"""Bootstrap intervals for the screen's benchmarks."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 500


def with_interval(metric: Callable[[np.ndarray], float], rows: np.ndarray, groups: np.ndarray) -> str:
    """A metric of the given rows with its 95% interval. Rows of one group are drawn together."""
    members = [rows[groups[rows] == group] for group in np.unique(groups[rows])]
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    low, high = np.nanpercentile([metric(np.concatenate([members[at] for at in draw])) for draw in draws], [2.5, 97.5])
    return f"{metric(rows):.2f} ({low:.2f}–{high:.2f})"
