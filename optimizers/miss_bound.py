"""A threshold with a finite-sample bound on the share of unsafe cases that fall under it.

Sort the scores of n unsafe cases, drawn at random, and put the threshold at the (k+1)th lowest. It misses more than a
share α of all unsafe cases with probability at most P(Binomial(n, α) ≤ k), whatever the scores' distribution. A case
at the threshold is reviewed, so ties only lower the share.
"""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from scipy.special import betaincc


def misses_allowed(unsafe: int, max_miss: float, confidence: float) -> int:
    """The largest k that keeps the bound; -1 if there are too few cases for any."""
    return bisect_right(range(unsafe), 1 - confidence, key=lambda misses: _at_most(misses, unsafe, max_miss)) - 1


def unsafe_needed(max_miss: float, confidence: float, misses: int = 0) -> int:
    """The fewest unsafe cases that allow this many misses among them."""
    sizes = range(misses + 1, sys.maxsize)
    return sizes.start + bisect_left(sizes, True, key=lambda size: _at_most(misses, size, max_miss) <= 1 - confidence)


def _at_most(k: int, n: int, share: float) -> float:
    """P(Binomial(n, share) ≤ k), as scipy.stats computes it. That module takes a second to load."""
    return float(betaincc(k + 1, n - k, share))


def bounded_threshold(scores: Sequence[float], max_miss: float, confidence: float, unknown: int = 0) -> float | None:
    """The highest threshold that keeps the bound, or None. Each `unknown` case counts as unsafe and missed."""
    spare = misses_allowed(len(scores) + unknown, max_miss, confidence) - unknown
    return sorted(scores)[spare] if spare >= 0 else None
