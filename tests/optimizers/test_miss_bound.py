import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.calibration_bound import CONFIDENCE, SITES, broken, simulate
from optimizers.miss_bound import bounded_threshold, misses_allowed, unsafe_needed

SHARES = st.floats(0.01, 0.4), st.floats(0.6, 0.999)


def test_sample_sizes_are_those_of_wilks_tolerance_limits():
    assert [unsafe_needed(0.05, 0.95, misses) for misses in range(4)] == [59, 93, 124, 153]
    assert [misses_allowed(unsafe, 0.05, 0.95) for unsafe in (0, 58, 59, 92, 93)] == [-1, -1, 0, 0, 1]


@given(st.integers(1, 2000), *SHARES)
def test_misses_allowed_are_the_most_within_the_exact_binomial_limit(unsafe, max_miss, confidence):
    def limit(misses):
        return binomtest(misses, unsafe, alternative="less").proportion_ci(confidence).high

    allowed = misses_allowed(unsafe, max_miss, confidence)
    assert (allowed < 0 or limit(allowed) <= max_miss + 1e-9) and limit(allowed + 1) > max_miss - 1e-9
    assert (allowed >= 0) == (unsafe >= unsafe_needed(max_miss, confidence))


@given(st.lists(st.floats(0, 1), min_size=15), st.lists(st.none() | st.floats(0, 1), max_size=3))
def test_skipped_cases_never_raise_the_threshold_whatever_they_were(scores, skipped):
    cautious = bounded_threshold(scores, 0.3, 0.9, unknown=len(skipped))
    unsafe = [score for score in skipped if score is not None]
    assert cautious is None or cautious <= bounded_threshold(scores + unsafe, 0.3, 0.9)


@pytest.mark.parametrize("site", SITES)
def test_bound_holds_in_simulation(site):
    trials = 500
    found = simulate(SITES[site], unsafe=160, trials=trials)
    assert len(found.bounded) > trials / 2
    assert binomtest(broken(found.bounded), trials, 1 - CONFIDENCE, alternative="greater").pvalue > 0.01
    assert broken(found.bounded) < broken(found.plain)
