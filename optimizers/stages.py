"""A stage: the part of a program that one optimizer run trains, with its own examples and metric."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dspy

from data.labels import Labelled
from programs.errors import Unchecked
from programs.models.prompted import Prompted

Row = Labelled[Any, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    part: str | None
    """The program's attribute that is trained; None for the whole program."""
    example: Callable[[Row], dspy.Example | None]
    """What the stage makes of a row, or None where the row has nothing to teach it."""
    metric: Callable[..., float]
    optimizer: str
    """The paper's choice."""
    demo_threshold: float = 1e-9
    """The score from which a trace may become a demo."""
    positive: Callable[[dspy.Example], bool] | None = None
    """For a stage that decides yes or no: the true class, by which demos and F1 are balanced."""
    calls: int = 1
    """Model calls for one example."""

    def module(self, program: Prompted) -> dspy.Module:
        """What the optimizer gets. It shares its predictors with `program`."""
        return program if self.part is None else _Part(getattr(program, self.part))


class _Part(Prompted):
    """One stage on its own, with the prompts that it has inside its program."""

    kind = "stage"

    def __init__(self, part: dspy.Module) -> None:
        super().__init__()
        self.part = part

    def forward(self, **inputs: Any) -> dspy.Prediction:
        try:
            with self.asking():
                return self.part(**inputs)
        except Unchecked:
            return dspy.Prediction()


class _Example(dspy.Example):
    def __repr__(self) -> str:
        # MIPRO puts this into a prompt. DSPy's own lists a set, whose order differs in a resumed process.
        return repr(self.toDict())

    __str__ = __repr__


def example(inputs: dict[str, Any], **truth: Any) -> dspy.Example:
    return _Example(**inputs, **truth).with_inputs(*inputs)
