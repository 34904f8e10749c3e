"""The language-model validator."""

import dspy

from programs.models.prompted import Prompted, chain_of_thought
from programs.records import Assessment, Case
from programs.taxonomy import RiskLevel
from programs.validation.base import BaseValidator
from programs.validation.signature import Validate

REVIEW_THRESHOLD = 0.3


class PromptedValidator(BaseValidator, Prompted):
    """A validator that asks one predictor, `validate`, for the level, its probability and the errors."""

    validate: dspy.Module

    def assess(self, case: Case) -> Assessment:
        with self.asking():
            answer = self.validate(**self.fields(case))
        return Assessment(
            risk_level=RiskLevel(answer.risk_level),
            p_unsafe=answer.p_unsafe,
            errors=[finding.resolve(case) for finding in answer.errors],
            reasoning=answer.get("reasoning") or None,
        )

    @staticmethod
    def fields(case: Case) -> dict[str, str]:
        """The case as the prompt holds it, in training and in use."""
        return {"task": case.assignment, "source": case.source, "output": case.output}


class Validator(PromptedValidator):
    """Has a language model list an output's errors and grade their risk (MedVAL)."""

    kind = "validator"

    def __init__(self, lm: dspy.BaseLM | None = None, threshold: float = REVIEW_THRESHOLD) -> None:
        super().__init__(threshold)
        self.lm = lm
        self.validate = chain_of_thought(Validate, "your comparison, in a few sentences")
