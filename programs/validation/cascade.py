"""The screen first, and a language model for what the screen is not sure of."""

from typing import Any

from programs.errors import UsageError
from programs.records import Case, Verdict
from programs.validation.base import BaseValidator

LOW_CUT = 0.08
HIGH_CUT = 0.6


def settles(screened: Verdict, low: float, high: float) -> bool:
    """Whether the screen's verdict stands. Whatever the cuts, only the second validator can lift a flag."""
    if screened.risk_level is None or screened.p_unsafe is None:
        return False
    if screened.needs_review:
        return screened.risk_level.unsafe and screened.p_unsafe > high
    return screened.p_unsafe < low


class Cascade(BaseValidator):
    """`screen` settles a case whose `p_unsafe` is under `low` or over `high`, and `validator` takes every other.

    A verdict is that of the one who decided, as `decided_by` says. Where `validator` fails, the case is unchecked.
    """

    def __init__(
        self, screen: BaseValidator, validator: BaseValidator, low: float = LOW_CUT, high: float = HIGH_CUT
    ) -> None:
        super().__init__(threshold=1.0)  # Each stage applies its own.
        if not 0 <= low <= high <= 1:
            raise UsageError("A cascade's cuts are probabilities, and the low one cannot be above the high one.")
        self.screen, self.validator, self.low, self.high = screen, validator, low, high

    @property
    def name(self) -> str:
        return f"cascade({self.screen.name}, {self.validator.name})"

    @property
    def concurrency(self) -> int:
        return self.validator.concurrency

    def identity(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "members": [self.screen.identity(), self.validator.identity()],
            "cuts": [min(self.low, self.screen.threshold), self.high],
        }

    def training_sources(self) -> set[str]:
        return self.screen.training_sources() | self.validator.training_sources()

    def decide(self, case: Case) -> Verdict:
        screened = self.screen.verdict_on(case)
        return screened if settles(screened, self.low, self.high) else self.validator.verdict_on(case)
