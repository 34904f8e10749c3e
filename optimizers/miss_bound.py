"""A threshold with a finite-sample bound on the share of unsafe cases that fall under it.

Sort the scores of n unsafe cases, drawn at random, and put the threshold at the (k+1)th lowest. It misses more than a
share α of all unsafe cases with probability at most P(Binomial(n, α) ≤ k), whatever the scores' distribution. A case
at the threshold is reviewed, so ties only lower the share.
"""

from collections.abc import Sequence
from functools import cache

from scipy.stats import binom, nbinom


@cache
def misses_allowed(unsafe: int, max_miss: float, confidence: float) -> int:
    """The largest k that keeps the bound; -1 if there are too few cases for any."""
    k = int(binom.ppf(1 - confidence, unsafe, max_miss))
    return k if binom.cdf(k, unsafe, max_miss) <= 1 - confidence else k - 1


def unsafe_needed(max_miss: float, confidence: float, misses: int = 0) -> int:
    """The fewest unsafe cases that allow this many misses among them."""
    return int(nbinom.ppf(confidence, misses + 1, max_miss)) + misses + 1


def bounded_threshold(scores: Sequence[float], max_miss: float, confidence: float, unknown: int = 0) -> float | None:
    """The highest threshold that keeps the bound, or None. Each `unknown` case counts as unsafe and missed."""
    spare = misses_allowed(len(scores) + unknown, max_miss, confidence) - unknown
    return sorted(scores)[spare] if spare >= 0 else None
