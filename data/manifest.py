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
_SETTINGS = {
    "model": "the model's server or weights",
    "prompts": "the prompts",
    "calibration": "the screen's version",
    "threshold": "the threshold",
    SITE_CALIBRATION: "--calibration",
    "repair": "--repair",
    "explain": "--no-explain",
    "bank": "--bank or --retriever",
    "paper_gate": "--paper-gate",
}


class RunManifest(Record):
    """What was run on what, and how far it came."""

    format_version: int = 1
    chartproof: str = Field(default_factory=lambda: version("chartproof"))
    program: dict[str, Any]
    """The validator or corrector: its name, threshold, and hashes of its prompts and model."""
    input_hash: str
    """Of the cases as read, so the same cases saved another way are the same input."""
    layout: dict[str, Any] | None = None
    """The options that the input was read with, where they are known. They are no part of the identity."""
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

    def differences(self, earlier: Self) -> list[str]:
        """What gives an earlier run another identity, in a user's words."""
        found = _settings_apart(earlier.program, self.program) + ["--format"] * (earlier.format != self.format)
        if earlier.input_hash != self.input_hash:
            options = [] if self.layout is None or earlier.layout is None else _keys_apart(earlier.layout, self.layout)
            named = [f"--{name.replace('_', '-')}" for name in options]
            found += named or ["its input: the rows, or an option that reads them, such as --instruction"]
        return list(dict.fromkeys(found))

    def write(self, out: Path) -> None:
        self.write_json(manifest_path(out), private=True)


def _keys_apart(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in old | new if digest(old.get(key)) != digest(new.get(key))]


def _settings_apart(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    if old.get("name") != new.get("name"):
        return [f"the program or model ({old.get('name')}, and now {new.get('name')})"]
    own = [_SETTINGS.get(key, key) for key in _keys_apart(old, new) if key != "members"]
    members = map(_settings_apart, old.get("members", ()), new.get("members", ()))
    return own + [name for names in members for name in names]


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
