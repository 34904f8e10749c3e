"""Shows by simulation that a calibrated threshold breaks its bound no more often than its confidence allows.

python -m benchmarks.calibration_bound [TRIALS]

Each site is a population of invented verdicts on unsafe cases. A trial draws an audit from it, calibrates, and counts
the misses over the whole population.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from optimizers.audit import Sample
from optimizers.calibrated import review_score
from optimizers.calibration import choose_threshold
from programs.errors import UsageError
from programs.records import Case, Reason, Verdict
from programs.taxonomy import RiskLevel, Task

MAX_MISS, CONFIDENCE = 0.05, 0.95
POPULATION = 10_000
TRIALS = 4000
_LEVEL_CUTS = 0.15, 0.5, 0.8
_TIMEOUT = Case(source="", output="").unchecked(Reason(code="timeout", message=""), "simulation")


@dataclass(frozen=True)
class Site:
    """How a validator and an audit behave. The functions take the validator's suspicion of a case, from 0 to 1."""

    p_unsafe: Callable[[float], float | None] = float
    unchecked: Callable[[float], bool] = lambda suspicion: False
    outage: float = 0.0
    """The share of the audited run that timed out, and of no later run."""
    skipped: Callable[[float], bool] = lambda suspicion: False


def _one_in(count: int, suspicion: float) -> bool:
    return int(suspicion * 1e6) % count == 0


SITES = {
    "p_unsafe without ties": Site(),
    "p_unsafe in steps of .05": Site(p_unsafe=lambda suspicion: round(suspicion * 20) / 20),
    "no p_unsafe": Site(p_unsafe=lambda suspicion: None),
    "p_unsafe for half": Site(p_unsafe=lambda suspicion: None if _one_in(2, suspicion) else suspicion),
    "a tenth always unchecked": Site(unchecked=lambda suspicion: _one_in(10, suspicion)),
    "an outage in the audit": Site(outage=0.3),
    "the worst misses skipped": Site(skipped=lambda suspicion: suspicion < 0.05),
}


@dataclass(frozen=True)
class Outcome:
    """The true miss rate of each trial that gave a threshold."""

    bounded: list[float]
    plain: list[float]
    """With the baseline: the threshold that misses 5% of the audit's unsafe cases."""


def simulate(site: Site, unsafe: int, trials: int, seed: int = 0) -> Outcome:
    generator = np.random.default_rng(seed)
    suspicions = generator.beta(1.6, 1.2, POPULATION).tolist()
    verdicts = [_verdict(site, suspicion) for suspicion in suspicions]
    skips, scores = list(map(site.skipped, suspicions)), np.array([review_score(verdict) for verdict in verdicts])
    outcome = Outcome([], [])
    for _ in range(trials):
        drawn, lost = generator.integers(POPULATION, size=unsafe).tolist(), generator.random(unsafe) < site.outage
        seen = [_TIMEOUT if down else verdicts[at] for at, down in zip(drawn, lost, strict=True) if not skips[at]]
        skipped = [place for place, at in enumerate(drawn, 1) if skips[at]]
        sample = Sample([(verdict, RiskLevel.HIGH) for verdict in seen], skipped)
        plain = sorted(map(review_score, seen))[int(MAX_MISS * len(seen))]
        outcome.plain.append(float((scores < plain).mean()))
        with suppress(UsageError):
            outcome.bounded.append(float((scores < choose_threshold(sample, MAX_MISS, CONFIDENCE)).mean()))
    return outcome


def broken(miss_rates: list[float]) -> int:
    return sum(rate > MAX_MISS for rate in miss_rates)


def _verdict(site: Site, suspicion: float) -> Verdict:
    if site.unchecked(suspicion):
        return _TIMEOUT
    return Verdict(
        case_hash="",
        task=Task.GENERAL,
        status="checked",
        decided_by="simulation",
        risk_level=RiskLevel(1 + sum(suspicion >= cut for cut in _LEVEL_CUTS)),
        p_unsafe=site.p_unsafe(suspicion),
        needs_review=True,
    )


def main(trials: int = TRIALS) -> None:
    print("| Validator and audit | Unsafe cases | Refused | Bound broken | Mean miss rate | Baseline broken |")
    print("| --- " * 6 + "|")
    for seed, (name, site) in enumerate(SITES.items()):
        for unsafe in (100, 400):
            found = simulate(site, unsafe, trials, seed)
            test = binomtest(broken(found.bounded), trials)
            low, high = test.proportion_ci()
            print(
                f"| {name} | {unsafe} | {1 - len(found.bounded) / trials:.0%} "
                f"| {test.statistic:.1%} ({low * 100:.1f}–{high * 100:.1f}) | {np.mean(found.bounded):.1%} "
                f"| {broken(found.plain) / trials:.0%} |"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
