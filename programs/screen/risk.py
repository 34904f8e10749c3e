"""Weighs a reading into a probability and a risk level."""

import math
from functools import cache
from importlib.resources import files
from statistics import fmean

from pydantic import BaseModel

from programs.screen.flags import firm_errors
from programs.screen.reading import Reading
from programs.taxonomy import RiskLevel, Task

_FEW, _MANY = 4, 20
"""Numbers of claims."""


class Signals(BaseModel):
    """What the logistic regression sees of a case."""

    values: dict[str, float]
    firm: bool
    """Whether there is an error that needs review whatever the rest of the output is like."""


class Calibration(BaseModel):
    """The coefficients and the thresholds. `python -m benchmarks.screen_calibrate` fits them."""

    intercept: float
    weights: dict[str, float]
    level_cuts: tuple[float, float, float]
    """The probabilities at which levels 2, 3 and 4 begin."""
    threshold: float

    def weigh(self, signals: Signals) -> float:
        """The regression's probability alone."""
        score = self.intercept + sum(self.weights[name] * value for name, value in signals.values.items())
        return 1 / (1 + math.exp(-score))

    def p_unsafe(self, signals: Signals) -> float:
        """A firm error lifts the case to level 3, so that many faithful sentences cannot average it away."""
        probability, floor = self.weigh(signals), self.level_cuts[1]
        # The small share of the probability keeps lifted cases in their order.
        return max(probability, floor + probability / 100) if signals.firm else probability

    def risk_level(self, probability: float) -> RiskLevel:
        return RiskLevel(1 + sum(probability >= cut for cut in self.level_cuts))


@cache
def calibration() -> Calibration:
    return Calibration.model_validate_json(files("programs.screen").joinpath("calibration.json").read_bytes())


def signals(reading: Reading) -> Signals:
    claims = reading.claims
    invented = sum(claim.doubt * claim.novelty for claim in claims)
    named = [terms[0] for terms in reading.source.mentions.values()]
    dropped = sum(term.weight for term in named if not reading.output.holds(term))
    question = reading.task == Task.QUERY2QUESTION
    worst = max(claim.doubt for claim in claims)
    values = {
        "worst_doubt": 0 if question else worst,
        "mean_doubt": fmean(claim.doubt for claim in claims),
        "contradiction": max(claim.inference.contradicted for claim in claims),
        "invention": math.log1p(invented / math.sqrt(len(claims))),
        "mismatch": bool(reading.mismatches),
        "omission": max((omission.gravity for omission in reading.omissions), default=0),
        # The worst of many claims looks bad by chance. The cap keeps this within the lengths that were fitted.
        "length": math.log(min(max(len(claims), _FEW), _MANY) / _FEW),
        # Entailment says less about a question, which must above all keep the point of the message.
        "dropped_from_question": question * dropped / (1 + sum(term.weight for term in named)),
    }
    return Signals(values=values, firm=bool(firm_errors(reading)))
