"""Weighs a reading into a probability and a risk level."""

import math

from programs.screen.reading import Reading
from programs.taxonomy import RiskLevel


def p_unsafe(reading: Reading) -> float:
    worst = max(1 - claim.inference.entailed for claim in reading.claims)
    gap = max((gap.importance * (1 - answer.entailed) for gap, answer in reading.gaps), default=0)
    return 1 / (1 + math.exp(2.5 - 2.5 * worst - 2 * gap - 2 * bool(reading.mismatches)))


def risk_level(probability: float) -> RiskLevel:
    return RiskLevel(1 + sum(probability >= cut for cut in (0.25, 0.5, 0.75)))
