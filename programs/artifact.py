"""Saves and loads compiled programs and students: a folder of readable JSON, with no pickle, model address or key."""

import inspect
import json
import pkgutil
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dspy
import pydantic
from pydantic import Field

from programs.errors import UsageError
from programs.models.factory import make_lm
from programs.models.prompted import Prompted
from programs.private import open_private
from programs.records import Record, source_hash

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
STATE = "program.json"

# A manifest picks from this table and never names code to import.
_PROGRAMS = {
    "validator": "programs.validation.validator:Validator",
    "student": "programs.validation.student:Student",
    "screen": "programs.screen.screen:Screen",
    "corrector": "programs.correction.corrector:Corrector",
    "bank-corrector": "programs.correction.bank_corrector:BankCorrector",
    "perturber": "programs.perturbation.perturber:Perturber",
}


class Manifest(Record):
    """What an artifact is and how it was made."""

    format_version: int = FORMAT_VERSION
    chartproof: str = Field(default_factory=lambda: version("chartproof"))
    program: str
    settings: dict[str, Any] = {}
    """Keyword arguments of the program's constructor."""
    model: str
    """The name of the model that it was compiled with or trained from. Loading never calls it."""
    has_weights: bool = False
    """Whether the folder is also a Hugging Face model or adapter, which the program then runs on."""
    method: str | None = None
    """The optimizer or training method."""
    seed: int | None = None
    data_hashes: dict[str, str] = {}
    scores: dict[str, Any] = {}
    demos_hold_training_text: bool = False
    instructions_may_hold_training_text: bool = False
    """True where a model rewrote the instructions after reading training rows."""
    source_hashes: list[str] = []
    """`source_hash` of every source that it learned from, so that an evaluation can report overlap."""


def source_hashes(texts: Iterable[str]) -> list[str]:
    return sorted(set(map(source_hash, texts)))


def save(program: Prompted, folder: str | Path, manifest: Manifest) -> None:
    """Writes the program's prompts and demos, and last the manifest, which marks the folder as complete."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    state = {}
    for name, predictor in program.named_predictors():
        bare = predictor.deepcopy()
        bare.lm, bare.traces, bare.train = None, [], []
        state[name] = bare.dump_state()
    manifest = manifest.model_copy(update={"demos_hold_training_text": any(part["demos"] for part in state.values())})
    with open_private(folder / STATE) as file:
        file.write(json.dumps(state, indent=2, ensure_ascii=False) + "\n")
    manifest.write_json(folder / MANIFEST)


def read_manifest(folder: str | Path) -> Manifest:
    path = Path(folder) / MANIFEST
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except OSError:
        raise UsageError(f"{folder} is not a saved program: it has no readable {MANIFEST}.") from None
    except pydantic.ValidationError:
        raise UsageError(f"{path} is damaged, or is not the manifest of a Chartproof program.") from None
    if manifest.format_version > FORMAT_VERSION or manifest.program not in _PROGRAMS:
        raise UsageError(f"{folder} was saved by a newer Chartproof ({manifest.chartproof}). Upgrade to open it.")
    return manifest


def program_class(kind: str) -> Any:
    return pkgutil.resolve_name(_PROGRAMS[kind])


def load_as(folder: str | Path, result_field: str, lm: dspy.BaseLM | None = None, **options: Any) -> Any:
    """`load`, for a caller that needs a program which gives a "verdict" or a "correction"."""
    kind = read_manifest(folder).program
    if program_class(kind).result_field != result_field:
        raise UsageError(f"{folder} holds a {kind}, which gives no {result_field}.")
    for name in options.keys() - inspect.signature(program_class(kind).__init__).parameters.keys():
        raise UsageError(f"{folder} holds a {kind}, which has no {name} option.")
    return load(folder, lm, **options)


def load(folder: str | Path, lm: dspy.BaseLM | None = None, **options: Any) -> Any:
    """The saved program, running on `lm` or, for a student, on its own weights.

    `options` go to the program's constructor: `threshold` for a validator, `bank` for a bank corrector.
    """
    manifest = read_manifest(folder)
    if manifest.program == "screen":
        if lm is not None:
            raise UsageError(
                f"{folder} holds an encoder student, which runs on no language model. Leave --model out, "
                "or give the model a job beside one such student with --cascade or --repair."
            )
        return program_class("screen")(student=folder, **options)
    if lm is None and manifest.has_weights:
        lm = make_lm(f"hf/{folder}")
    program = program_class(manifest.program)(lm=lm, **manifest.settings | options)
    try:
        state = json.loads((Path(folder) / STATE).read_bytes())
        # Whatever the file says, the only model is the caller's.
        program.load_state({name: part | {"lm": None, "config": {}} for name, part in state.items()})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{Path(folder) / STATE} is missing or damaged.") from None
    program.manifest = manifest
    return program
