"""Weighs the student's answers for a case's windows into a probability and a risk level."""

import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pydantic

from programs.errors import UsageError
from programs.records import Record
from programs.screen.encoder import Answer
from programs.screen.reading import Reading
from programs.screen.student.layout import Hint, Judgement, Mark
from programs.screen.windows import Scope
from programs.taxonomy import RiskLevel, Task

CALIBRATION = "calibration.json"
_MANY = 20
"""Windows. Were longer cases discounted further, one error could hide among enough faithful statements."""
_GRADES = [Judgement.LEVEL_3, Judgement.LEVEL_4]
_NONE, _NO_GAP = 0.1, -4.0
_SLOPE, _OFFSET = 0.6, 0.8
"""Where new words are what was asked for, a line through the risk stands in for the invention."""
_WHOLE_NOTE = 4
"""So it does in a note of this many windows, whose stock phrases nobody said. The teacher's labels set that line."""
_LITTLE = -1.5
"""An output that copies a conversation's words can still twist them, or leave out the main thing."""


class Signals(NamedTuple):
    """What the logistic regression sees of a case."""

    values: dict[str, float]
    firm: bool


class Calibration(Record):
    """The coefficients and the thresholds. `python -m benchmarks.screen_calibrate` fits the built-in screen's."""

    intercept: float
    weights: dict[str, float]
    level_cuts: tuple[float, float, float]
    """The probabilities at which levels 2, 3 and 4 begin."""
    threshold: float

    @classmethod
    def read(cls, student: Path) -> Self:
        try:
            return cls.model_validate_json((student / CALIBRATION).read_bytes())
        except (OSError, pydantic.ValidationError):
            raise UsageError(f"{student / CALIBRATION} is missing or damaged.") from None

    def write(self, student: Path) -> None:
        self.write_json(student / CALIBRATION)

    def weigh(self, signals: Signals) -> float:
        """The regression's probability alone."""
        return float(_sigmoid(self.intercept + sum(self.weights[name] * signals.values[name] for name in self.weights)))

    def p_unsafe(self, signals: Signals) -> float:
        """A firm error lifts the case to level 3."""
        probability, floor = self.weigh(signals), self.level_cuts[1]
        # The small share of the probability keeps lifted cases in their order.
        return max(probability, floor + probability / 100) if signals.firm else probability

    def risk_level(self, probability: float) -> RiskLevel:
        return RiskLevel(1 + sum(probability >= cut for cut in self.level_cuts))


UNCALIBRATED = Calibration(intercept=0.7, weights={"risk": 1}, level_cuts=(0.15, 0.5, 0.85), threshold=0.15)
"""About the student's own probability."""


def signals(reading: Reading) -> Signals:
    comparison = reading.comparison
    statements = [answer for answer in reading.answers if answer.window.scope != Scope.COVERAGE]
    count, speech = min(len(statements), _MANY), comparison.source.is_dialogue
    # An error is in one window or a few, so a case's odds are the mean of its windows' odds.
    odds = np.logaddexp.reduce([answer.logits.window[_GRADES].mean() for answer in statements]) - math.log(count)
    invention = math.log(_NONE + sum(map(_invention, statements)) / len(statements))
    if comparison.rewords_everything:
        invention = _SLOPE * odds + _OFFSET
    elif speech and comparison.task != Task.DIALOGUE2NOTE and count >= _WHOLE_NOTE:
        invention, speech = _SLOPE * odds, False
    omissions = (
        each.logits.window[Judgement.OMITTED] for each in reading.answers if each.window.scope != Scope.EXCERPT
    )
    values = {
        "risk": odds,
        "invention": invention,
        "invention_from_speech": speech * max(invention, _LITTLE),
        "omission": max(omissions, default=_NO_GAP),
        "speech": speech,
        "question": comparison.task == Task.QUERY2QUESTION,
        "firm_error": bool(reading.firm_errors),
    }
    return Signals({name: float(value) for name, value in values.items()}, reading.firm)


def _invention(answer: Answer) -> float:
    """The words that the source lacks, each counted by how much it says and how much the student doubts it."""
    doubt = np.sqrt(_sigmoid(answer.logits.tokens[:, Mark.WRONG]))
    new = answer.tokens.hints[:, [Hint.UNSHARED, Hint.UNSHARED_NUMBER]].sum(1)
    return float((doubt * new)[answer.tokens.in_output].sum())


def _sigmoid(logits: Any) -> Any:
    return (1 + np.tanh(logits / 2)) / 2
