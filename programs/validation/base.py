"""The call and the result that every validator shares."""

from typing import Any, ClassVar

import dspy

from programs.errors import Unchecked, UsageError
from programs.program import Program
from programs.records import Assessment, Case, Reason, Result, Verdict, require_text
from programs.taxonomy import Task


class BaseValidator(Program):
    """Grades an output against its source. A subclass supplies `assess`."""

    result_field = "verdict"
    result_type: ClassVar[type[Result]] = Verdict

    def __init__(self, threshold: float) -> None:
        super().__init__()
        if not 0 <= threshold <= 1:
            raise UsageError("The review threshold is a probability, from 0 to 1.")
        self.threshold = threshold

    def assess(self, case: Case) -> Assessment:
        """Judges a case whose texts are not empty, or raises `Unchecked`."""
        raise NotImplementedError

    def forward(
        self, source: str, output: str, task: str = Task.GENERAL, instruction: str | None = None
    ) -> dspy.Prediction:
        if not (isinstance(source, str) and isinstance(output, str) and isinstance(instruction, str | None)):
            raise UsageError('The texts must be strings. For a missing one, such as None or NaN, pass "".')
        case = Case(source=source, output=output, task=Task(task), instruction=instruction)
        try:
            require_text("source", source)
            require_text("output", output)
            return dspy.Prediction(verdict=self.decide(case))
        except Unchecked as failure:
            return dspy.Prediction(verdict=self.unchecked(case, Reason.of(failure)))

    def verdict_on(self, case: Case) -> Verdict:
        """The module's call, for a program that holds this validator and has the case at hand."""
        return self(**case.inputs()).verdict

    def decide(self, case: Case) -> Verdict:
        """Turns the assessment into a verdict by applying the review threshold."""
        found = self.assess(case)
        doubtful = found.p_unsafe is not None and found.p_unsafe >= self.threshold
        return Verdict(
            case_hash=case.case_hash,
            task=case.task,
            status="checked",
            needs_review=found.risk_level.unsafe or doubtful,
            decided_by=self.name,
            **dict(found),
        )

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"threshold": self.threshold}
