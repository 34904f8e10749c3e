"""The manifest that stands beside a results file. It holds no patient text."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pydantic
from pydantic import Field, model_validator

from programs.errors import UsageError
from programs.records import Record, digest

SITE_CALIBRATION = "site_calibration"
"""The key under which a validator's identity states the bound that its threshold keeps."""


class RunManifest(Record):
    """What was run on what, and how far it came."""

    format_version: int = 1
    chartproof: str = Field(default_factory=lambda: version("chartproof"))
    program: dict[str, Any]
    """The validator or corrector: its name, threshold, and hashes of its prompts and model."""
    input_hash: str
    """Of the cases as read, so the same cases saved another way are the same input."""
    format: str
    cases: int
    complete: bool = False
    counts: dict[str, int] = {}
    tokens: dict[str, int] = {"input": 0, "output": 0}
    threshold_calibrated_on_site: bool = False
    rows_seen_in_training: list[int] = []
    output_sha256: str | None = None

    @model_validator(mode="after")
    def _states_calibration(self) -> Self:
        self.threshold_calibrated_on_site = SITE_CALIBRATION in self.program
        return self

    @property
    def identity(self) -> str:
        return digest(self.program, self.input_hash, self.format)

    def write(self, out: Path) -> None:
        self.write_json(manifest_path(out), private=True)


def manifest_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.manifest.json")


def read_run_manifest(out: Path) -> RunManifest | None:
    """The manifest of a results file, if it has one."""
    if not (path := manifest_path(out)).exists():
        return None
    try:
        return RunManifest.model_validate_json(path.read_bytes())
    except pydantic.ValidationError:
        raise UsageError(f"{path} is not the manifest of a Chartproof run. Move it, or use another name.") from None


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
