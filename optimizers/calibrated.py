"""A site's calibration, its file, and the validator that applies it."""

import copy
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

import pydantic
from pydantic import Field

from data.manifest import SITE_CALIBRATION
from data.stored import Outcome
from data.table import read_text
from programs.errors import UsageError
from programs.records import Case, Item, Reason, Record, Result, Verdict, digest
from programs.taxonomy import Task
from programs.validation.base import BaseValidator

FORMAT_VERSION = 1
# These change no level and no p_unsafe.
_NOT_THE_VALIDATOR = {"threshold", "repair", SITE_CALIBRATION}


def review_score(verdict: Verdict | Outcome) -> float:
    """A case needs review under every threshold up to this. Without `p_unsafe`, level 1 scores 0 and level 2 ⅓."""
    if verdict.risk_level is None or verdict.risk_level.unsafe:
        return 1.0
    return verdict.risk_level.delta if verdict.p_unsafe is None else verdict.p_unsafe


def validator_hash(identity: dict[str, Any]) -> str:
    """Of all that shapes a validator's scores: its model, server, prompts and members."""
    kept = {name: value for name, value in identity.items() if name not in _NOT_THE_VALIDATOR}
    return digest(kept | {"members": list(map(validator_hash, identity.get("members", ())))})


class _Header(Record):
    kind: Literal["calibration"]
    format_version: int


class Calibration(Record):
    """A review threshold, the bound that it keeps, and what it was made from. It holds no patient text."""

    kind: Literal["calibration"] = "calibration"
    format_version: int = FORMAT_VERSION
    chartproof: str = Field(default_factory=lambda: version("chartproof"))
    validator: str
    validator_hash: str
    threshold: float = Field(ge=0, le=1)
    max_miss: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    counts: dict[str, int]
    """The labelled cases, and what became of them."""
    tasks: list[Task]
    """Those of the labelled cases. The bound says nothing about another."""
    prevalence: float
    """The share of unsafe cases that `per_1000` assumes."""
    per_1000: dict[str, dict[str, dict[str, float | None]]]
    """For this threshold and the baselines: `reviews` and `misses`, each with its interval."""
    results_sha256: str
    labels_sha256: str

    @classmethod
    def read(cls, file: str | Path) -> Self:
        text = read_text(Path(file))
        try:
            if _Header.model_validate_json(text).format_version > FORMAT_VERSION:
                raise UsageError(f"{file} was made by a newer Chartproof. Upgrade to open it.")
            return cls.model_validate_json(text)
        except pydantic.ValidationError:
            raise UsageError(f"{file} is damaged, or is not a file that `chartproof calibrate` wrote.") from None

    def save(self, file: str | Path) -> None:
        """Replaces an earlier calibration, and no other file."""
        path = Path(file)
        if path.exists():
            try:
                self.read(path)
            except UsageError:
                raise UsageError(f"{path} exists, and is not a calibration. Choose another name with -o.") from None
        path.parent.mkdir(parents=True, exist_ok=True)
        self.write_json(path)


class Calibrated(BaseValidator):
    """A validator whose need for review is decided by a site's calibration. One made for another is refused."""

    def __init__(self, validator: BaseValidator, calibration: Calibration | str | Path) -> None:
        calibration = calibration if isinstance(calibration, Calibration) else Calibration.read(calibration)
        super().__init__(calibration.threshold)
        if validator_hash(validator.identity()) != calibration.validator_hash:
            same_name = validator.name == calibration.validator
            other = (
                "with other weights, prompts, settings or spelling of --api-base"
                if same_name
                else f"and not {validator.name}"
            )
            raise UsageError(
                f"The calibration was made for {calibration.validator}, {other}. "
                "Validate the labelled cases with this validator, and calibrate on those results."
            )
        # The screen marks errors only in what it flags, so the validator must know the threshold too.
        self.validator, self.calibration = copy.copy(validator), calibration
        self.validator.threshold = self.threshold
        self._for_other_tasks = copy.copy(validator)
        self._for_other_tasks.threshold = min(self.threshold, validator.threshold)

    @property
    def name(self) -> str:
        return self.validator.name

    @property
    def concurrency(self) -> int:
        return self.validator.concurrency

    def identity(self) -> dict[str, Any]:
        bound = self.calibration.model_dump(mode="json", include={"max_miss", "confidence", "tasks", "labels_sha256"})
        return self.validator.identity() | {"threshold": self.threshold, SITE_CALIBRATION: bound}

    def training_sources(self) -> set[str]:
        return self.validator.training_sources()

    def unchecked(self, item: Item, reason: Reason) -> Result:
        return self.validator.unchecked(item, reason)

    def decide(self, case: Case) -> Verdict:
        """Labels of one task never lift a flag from another."""
        labelled = case.task in self.calibration.tasks
        verdict = (self.validator if labelled else self._for_other_tasks).verdict_on(case)
        flagged = review_score(verdict) >= self.threshold or (verdict.needs_review and not labelled)
        return verdict.model_copy(update={"needs_review": flagged})
