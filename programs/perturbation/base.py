"""The call and the result that both perturbers share."""

import dspy

from programs.errors import Unchecked, UsageError
from programs.perturbation.records import Edit, Perturbation
from programs.program import Program
from programs.records import Case, require_text
from programs.taxonomy import RiskLevel, Task


class BasePerturber(Program):
    """Writes an output whose errors carry a given risk. A subclass supplies `write`."""

    result_field = "perturbation"
    result_type = Perturbation

    def write(self, case: Case, level: RiskLevel) -> tuple[str, list[Edit]]:
        """The output and its edits, or raises `Unchecked`. The case's output is the reference, or empty."""
        raise NotImplementedError

    def forward(
        self,
        source: str,
        task: str = Task.GENERAL,
        level: int = RiskLevel.NONE,
        reference: str | None = None,
        instruction: str | None = None,
    ) -> dspy.Prediction:
        if isinstance(level, bool) or level not in list(RiskLevel):
            raise UsageError("The level is 1, 2, 3 or 4.")
        level = RiskLevel(level)
        case = Case(source=source, output=(reference or "").strip(), task=Task(task), instruction=instruction)
        try:
            require_text("source", source)
            if case.output:
                require_text("reference", case.output)
            output, edits = self.write(case, level)
        except Unchecked as failure:
            return dspy.Prediction(perturbation=Perturbation.failed(source, level, failure, self.name))
        return dspy.Prediction(perturbation=Perturbation.of(source, level, output, edits, self.name))
