"""The rows of a synthesized file: one for each input, with all that the teacher said of it."""

from typing import Any, Literal

from pydantic import Field

from programs.correction.records import Correction
from programs.perturbation.records import Edit
from programs.records import Assessment, Item, Reason, Record, Result, digest
from programs.taxonomy import RiskLevel, Task


class Candidate(Record):
    """An output, and the label that it would be taught with."""

    output: str = Field(repr=False)
    made_by: str
    """`reference`, `rules`, or the perturber and its model."""
    edits: list[Edit] = []
    label: Assessment | None = None
    """Null until a validator has checked it."""
    labelled_by: str | None = None


class Pair(Result):
    """A clean and a perturbed output of one source. It is `checked` only if both have a label."""

    program: Literal["validator"] = "validator"
    task: Task
    instruction: str | None = Field(default=None, repr=False)
    intended_level: RiskLevel
    rule_made: bool
    source: str = Field(repr=False)
    clean: Candidate | None = None
    perturbed: Candidate | None = None


class Input(Item):
    """A source to synthesize from, with the level that was drawn for it."""

    source: str = Field(repr=False)
    reference: str | None = Field(default=None, repr=False)
    task: Task = Task.GENERAL
    instruction: str | None = Field(default=None, repr=False)
    level: RiskLevel
    by_rules: bool
    seed: int
    """Its own, so that a source that comes twice gets other edits."""

    @property
    def case_hash(self) -> str:
        return digest(self.source, self.reference, self.task, self.instruction, self.level, self.by_rules, self.seed)

    @property
    def origin(self) -> str:
        return self.source

    def inputs(self) -> dict[str, Any]:
        return {"item": self}

    def unchecked(self, reason: Reason, decided_by: str) -> Pair:
        return self.pair(decided_by, reason)

    def pair(
        self, by: str, reason: Reason | None, clean: Candidate | None = None, perturbed: Candidate | None = None
    ) -> Pair:
        return Pair(
            case_hash=self.case_hash,
            status="unchecked" if reason else "checked",
            decided_by=by,
            reason=reason,
            task=self.task,
            instruction=self.instruction,
            intended_level=self.level,
            rule_made=self.by_rules,
            source=self.source,
            clean=clean,
            perturbed=perturbed,
        )


class Call(Record):
    """What one of the corrector's predictors was asked, and what it answered."""

    predictor: str
    inputs: dict[str, Any] = Field(repr=False)
    outputs: dict[str, Any] = Field(repr=False)


class Attempt(Result):
    """A teacher's correction of a labelled note, beside the label."""

    program: Literal["corrector"] = "corrector"
    note: str = Field(repr=False)
    gold_sentence_id: int
    gold_sentence: str | None = Field(repr=False)
    correction: Correction | None = None
    calls: list[Call] = []
