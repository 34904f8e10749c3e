"""The records of perturbation."""

from typing import Self

from pydantic import Field, model_validator

from programs.errors import Unchecked
from programs.records import Error, Reason, Result, digest
from programs.taxonomy import RiskLevel


class Edit(Error):
    """An error that was put in on purpose."""

    kind: str | None = None
    """The rule that made it, such as `dose`; null where a model did."""


class Perturbation(Result):
    """An output that was written to carry a given risk."""

    level: RiskLevel
    """The level that was asked for."""
    output: str | None = Field(default=None, repr=False)
    """Null when unchecked."""
    edits: list[Edit] = []

    @classmethod
    def of(cls, source: str, level: RiskLevel, output: str, edits: list[Edit], by: str) -> Self:
        return cls(
            case_hash=digest(source, output), status="checked", decided_by=by, level=level, output=output, edits=edits
        )

    @classmethod
    def failed(cls, source: str, level: RiskLevel, failure: Unchecked, by: str) -> Self:
        return cls(case_hash=digest(source), status="unchecked", decided_by=by, level=level, reason=Reason.of(failure))

    @model_validator(mode="after")
    def _fails_closed(self) -> Self:
        if (self.status == "unchecked") != (self.output is None):
            raise ValueError("a perturbation has an output if, and only if, it is checked")
        return self
