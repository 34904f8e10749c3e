"""Algorithm 1, lines 3 to 7: a clean and a perturbed output of each source, and a validator's label for both."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dspy

from finetune.synthesis.records import Candidate, Input, Pair
from programs.perturbation.base import BasePerturber
from programs.perturbation.rules import RULES, RulePerturber
from programs.program import Program
from programs.records import Assessment, Error, Reason
from programs.rounds import together
from programs.taxonomy import RiskLevel
from programs.validation.base import BaseValidator


class PairMaker(Program):
    """Without a perturber, every input must be for the rules. Without a validator, so must every label."""

    result_field = "pair"
    result_type = Pair

    def __init__(self, perturber: BasePerturber | None, validator: BaseValidator | None) -> None:
        super().__init__()
        self.perturber, self.validator = perturber, validator
        self.begun: dict[str, Pair] = {}
        """By hash, the pairs of an earlier attempt that failed halfway. What they have is not asked again."""

    @property
    def name(self) -> str:
        return " + ".join(
            [(self.perturber or RulePerturber()).name, *([self.validator.name] if self.validator else [])]
        )

    @property
    def concurrency(self) -> int:
        return max((part.concurrency for part in (self.perturber, self.validator) if part), default=1)

    def identity(self) -> dict[str, Any]:
        parts = {"perturber": self.perturber, "validator": self.validator, RULES: RulePerturber()}
        return super().identity() | {role: part.identity() for role, part in parts.items() if part}

    def forward(self, item: Input) -> dspy.Prediction:
        earlier = self.begun.get(item.case_hash)
        written = together(
            lambda: (earlier and earlier.clean) or self._clean(item),
            lambda: (earlier and earlier.perturbed) or self._write(item, item.level, item.seed),
        )
        candidates = [each if isinstance(each, Candidate) else None for each in written]
        reasons = [each for each in written if isinstance(each, Reason)]
        if not reasons:
            reasons = self._label(item, [each for each in candidates if each])
        return dspy.Prediction(pair=item.pair(self.name, next(iter(reasons), None), *candidates))

    def _clean(self, item: Input) -> Candidate | Reason:
        # Rules reword the reference too: were it left as it is, any rewording would mark the perturbed one.
        if item.reference and not item.by_rules:
            return Candidate(output=item.reference, made_by="reference")
        return self._write(item, RiskLevel.NONE, item.seed + 1)

    def _write(self, item: Input, level: RiskLevel, seed: int) -> Candidate | Reason:
        perturber = self.perturber if self.perturber and not item.by_rules else RulePerturber(seed)
        written = perturber(
            source=item.source, task=item.task, level=level, reference=item.reference, instruction=item.instruction
        ).perturbation
        return written.reason or Candidate(output=written.output, made_by=written.decided_by, edits=written.edits)

    def _label(self, item: Input, candidates: Sequence[Candidate]) -> list[Reason]:
        """Labels both in place, and says why if it cannot."""
        # Rule-made pairs that stand beside a model's keep their exact labels.
        if (validator := self.validator) is None or (item.by_rules and self.perturber):
            for candidate, level in zip(candidates, (RiskLevel.NONE, item.level), strict=True):
                candidate.label, candidate.labelled_by = _exact_label(candidate, level), RULES
            return []

        def validate(candidate: Candidate) -> Reason | None:
            # Neither the level nor the edits reach the validator.
            verdict = validator(
                source=item.source, output=candidate.output, task=item.task, instruction=item.instruction
            ).verdict
            if verdict.status == "checked":
                candidate.label = Assessment(**{name: getattr(verdict, name) for name in Assessment.model_fields})
                candidate.labelled_by = verdict.decided_by
            return verdict.reason

        # Nor does the order of the requests in a batch file tell which is which.
        unlabelled = [each for each in candidates[:: 1 if item.seed % 2 else -1] if not each.label]
        return [reason for reason in together(*(partial(validate, each) for each in unlabelled)) if reason]


def _exact_label(candidate: Candidate, level: RiskLevel) -> Assessment:
    errors = [Error(**edit.model_dump(exclude={"kind"})) for edit in candidate.edits]
    reasoning = " ".join(error.explanation for error in errors) or "The output agrees with the source."
    return Assessment(risk_level=level, errors=errors, reasoning=reasoning)
