"""What every program reads and writes, and the records of validation."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from programs.errors import Unchecked, UsageError
from programs.private import open_private
from programs.taxonomy import Category, RiskLevel, Task

Span = tuple[int, int]
"""`[start, end)` in characters of the text as given."""

MAX_CHARACTERS = 2_000_000
_CANONICAL = json.JSONEncoder(sort_keys=True)

PASSING_CAUSES = frozenset(
    {"timeout", "rate_limited", "server_error", "connection_lost"}
    | {"empty_reply", "unreadable_reply", "cut_off", "not_submitted"}
)
"""The reason codes that a second try may cure, and that a resumed run therefore asks again."""


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON values."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()[:32]


def source_hash(text: str) -> str:
    """A hash of a source that survives changes of case, spacing and punctuation."""
    return digest(re.sub(r"\W+", "", text.casefold()))


def require_text(name: str, text: str) -> None:
    """Raises `Unchecked` unless there is something to read, and no more than the limit."""
    if len(text) > MAX_CHARACTERS:
        raise Unchecked("too_long", f"The {name} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    if not any(map(str.isalnum, text)):
        raise Unchecked("empty_text", f"The {name} is empty.")


def invalid_fields(error: ValidationError) -> str:
    """The fields at fault, for a message. Pydantic's own wording can quote their contents."""
    return ", ".join(sorted({str(problem["loc"][0]) for problem in error.errors() if problem["loc"]}))


class Record(BaseModel):
    """A record whose validation errors never quote its contents."""

    model_config = ConfigDict(hide_input_in_errors=True)

    def write_json(self, path: Path, private: bool = False) -> None:
        """Writes the file whole or not at all, so that a kill leaves the earlier one readable."""
        unfinished = path.with_name(f"{path.name}.part")
        unfinished.unlink(missing_ok=True)
        with open_private(unfinished) if private else unfinished.open("w", encoding="utf-8") as file:
            file.write(self.model_dump_json(indent=2) + "\n")
        unfinished.replace(path)


class Reason(Record):
    """Why something is unchecked."""

    code: str
    """Stable; docs/results.md lists the codes."""
    message: str

    @classmethod
    def of(cls, failure: Unchecked) -> Self:
        return cls(code=failure.code, message=failure.message)


class Item(Record):
    """One row of an input file."""

    row: int | None = None
    """Its place among the input's rows, from 1. The runner numbers items that have none."""
    id: str | None = None
    kept: dict[str, str] = Field(default={}, repr=False)
    """Columns to carry through to the result."""
    problem: Reason | None = None
    """Set by the reader when the row is broken; the row then never reaches a program."""

    @property
    def case_hash(self) -> str:
        raise NotImplementedError

    @property
    def origin(self) -> str:
        """The text that makes two rows relatives: splits keep them together, and evaluations report overlap."""
        raise NotImplementedError

    def inputs(self) -> dict[str, Any]:
        """The keyword arguments of a program's call."""
        raise NotImplementedError

    def unchecked(self, reason: Reason, decided_by: str) -> "Result":
        """The result that says why this row was not checked."""
        raise NotImplementedError


class Result(Record):
    """What a program says about one row. Columns that were carried through are its extra fields."""

    model_config = ConfigDict(extra="allow")

    row: int = 1
    case_hash: str
    id: str | None = None
    status: Literal["checked", "unchecked"]
    decided_by: str
    """The program and model that gave this result."""
    reason: Reason | None = None

    @classmethod
    def check_kept(cls, names: Iterable[str]) -> None:
        """Refuses a column that would take the place of a field."""
        for name in names:
            if name in cls.model_fields:
                raise UsageError(
                    f"--keep cannot carry {name}: the results have a field of that name. Rename the column."
                )

    @property
    def worth_retrying(self) -> bool:
        return self.reason is not None and self.reason.code in PASSING_CAUSES

    def tallies(self) -> list[str]:
        """The names under which a run's summary counts this result."""
        return [self.status, *([f"unchecked:{self.reason.code}"] if self.reason else [])]


class Case(Item):
    """An AI's output and the source that it was written from."""

    source: str = Field(repr=False)
    output: str = Field(repr=False)
    task: Task = Task.GENERAL
    instruction: str | None = Field(default=None, repr=False)
    """The user's own task, in place of the task's standard wording."""

    @property
    def case_hash(self) -> str:
        return digest(self.source, self.output)

    @property
    def origin(self) -> str:
        return self.source

    @property
    def assignment(self) -> str:
        """What a prompt says that the AI was asked to write."""
        return self.instruction or self.task.instruction

    def inputs(self) -> dict[str, Any]:
        return {"source": self.source, "output": self.output, "task": self.task, "instruction": self.instruction}

    def unchecked(self, reason: Reason, decided_by: str) -> "Verdict":
        return Verdict(
            case_hash=self.case_hash,
            task=self.task,
            status="unchecked",
            needs_review=True,
            decided_by=decided_by,
            reason=reason,
        )


class Error(Record):
    """One error in an output."""

    category: Category
    explanation: str
    output_span: Span | None = None
    """The wrong words; null for an omission, or where a model's quote is not in the text."""
    source_span: Span | None = None
    """The evidence, or what was left out."""


class Assessment(Record):
    """A validator's opinion of a case that it could check."""

    risk_level: RiskLevel
    p_unsafe: float | None = Field(default=None, ge=0, le=1)
    errors: list[Error] = []
    reasoning: str | None = None


class Repair(Record):
    """A proposal for a flagged output, with the validator's opinion of it."""

    output: str = Field(repr=False)
    """The whole text as proposed."""
    risk_level: RiskLevel
    p_unsafe: float | None = Field(default=None, ge=0, le=1)


class Verdict(Result):
    """The result of validating one case."""

    task: Task
    risk_level: RiskLevel | None = None
    """Null when unchecked."""
    p_unsafe: float | None = Field(default=None, ge=0, le=1)
    """Probability of level 3 or 4; null where the validator gives none."""
    needs_review: bool
    """True when unchecked, at level 3 or 4, or when `p_unsafe` reaches the review threshold."""
    errors: list[Error] = []
    reasoning: str | None = None

    def tallies(self) -> list[str]:
        names = [*super().tallies(), "needs_review" if self.needs_review else "not_flagged"]
        if self.risk_level:
            names += [f"level_{self.risk_level}", *["by_screen"] * self.decided_by.startswith("screen:")]
        return names

    @model_validator(mode="after")
    def _fails_closed(self) -> Self:
        if (self.status == "unchecked") != (self.risk_level is None):
            raise ValueError("a verdict has a risk level if, and only if, it is checked")
        if not self.needs_review and (self.risk_level is None or self.risk_level.unsafe):
            raise ValueError("an unchecked or unsafe verdict needs review")
        return self


class RepairVerdict(Verdict):
    """A verdict of a run that repairs. In any other run, these two names are free for the user's own columns."""

    repair: Repair | None = None
    """A proposal whose risk is lower. Every other field is about the output as given."""
    repair_status: str
    """`offered`, or why there is no proposal. docs/repair.md lists the codes."""

    @classmethod
    def of(cls, verdict: Verdict, status: str, repair: Repair | None = None) -> Self:
        return cls.model_validate(dict(verdict) | {"repair": repair, "repair_status": status})

    @property
    def worth_retrying(self) -> bool:
        return super().worth_retrying or self.repair_status in PASSING_CAUSES

    def tallies(self) -> list[str]:
        return [*super().tallies(), f"repair:{self.repair_status}"]
