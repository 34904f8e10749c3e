"""The command-line options that choose a validator, for every command that runs one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from programs.commands import option_group
from programs.errors import UsageError
from programs.models.options import MODEL_HELP, Connection, connection_options

if TYPE_CHECKING:
    from programs.validation.base import BaseValidator


@dataclass(frozen=True)
class Choice:
    """Which validator to run. It holds plain values, so another process can build the same one."""

    models: tuple[str, ...] = ()
    programs: tuple[Path, ...] = ()
    threshold: float | None = None
    encoder: str | None = None
    no_explain: bool = False
    connection: Connection = field(default_factory=Connection)
    cascade: bool = False
    calibration: Path | None = None
    repair: bool = False

    def validator(self) -> "BaseValidator":
        from programs import Cascade, Repairer

        student = self._encoder_student()
        self._check(student)
        options: dict[str, Any] = {} if self.threshold is None else {"threshold": self.threshold}
        lms = [self.connection.lm(name) for name in self.models]
        programs = tuple(folder for folder in self.programs if folder != student)
        validator: BaseValidator
        if self.cascade:
            validator = Cascade(self._screen(student, {}), self._named(programs, lms, options))
        elif student or not (lms or programs):
            validator = self._screen(student, options)
        else:
            validator = self._named(programs, lms, options)
        if self.calibration:
            from optimizers import Calibrated

            validator = Calibrated(validator, self.calibration)
        return Repairer(validator, lms[0]) if self.repair else validator

    def _encoder_student(self) -> Path | None:
        """The `--program` that takes the built-in screen's place, where `--model` has another job than to run it."""
        from programs.artifact import read_manifest

        if not (self.models and (self.cascade or (self.repair and len(self.models) == len(self.programs) == 1))):
            return None
        return next((folder for folder in self.programs if read_manifest(folder).program == "screen"), None)

    def _check(self, student: Path | None) -> None:
        from programs.artifact import MANIFEST

        if self.encoder and Path(self.encoder, MANIFEST).is_file() and not Path(self.encoder, "config.json").exists():
            raise UsageError(f"--encoder names a base model. Run the student with --program {self.encoder}.")
        if not self.models and not self.programs:
            if self.connection.api_base or self.connection.batch_dir or self.no_explain:
                raise UsageError("--api-base, --batch-dir and --no-explain need --model. Without it the screen runs.")
            if self.cascade:
                raise UsageError("--cascade needs a model for what the screen cannot settle. Name one with --model.")
        elif self.encoder and not (self.cascade or student):
            raise UsageError("--encoder belongs to the screen. Add --cascade, or leave --model and --program out.")
        if self.repair and not self.models:
            raise UsageError("--repair needs a language model to write the edits. Name one with --model.")
        if self.repair and self.no_explain:
            raise UsageError("--repair mends the errors that are listed, and --no-explain lists none. Leave one out.")
        if self.calibration and self.threshold is not None:
            raise UsageError("--calibration sets the threshold. Leave --threshold out.")

    def _screen(self, student: Path | None, options: dict[str, Any]) -> "BaseValidator":
        from programs import Screen

        given: dict[str, Any] = {"encoder": self.encoder, "student": student}
        return Screen(**options | {name: value for name, value in given.items() if value})

    def _named(self, programs: tuple[Path, ...], lms: list[Any], options: dict[str, Any]) -> "BaseValidator":
        from programs import Ensemble, artifact
        from programs.validation.medval import validator_for

        options = options | ({"explain": False} if self.no_explain else {})
        members = [
            artifact.load_as(folder, "verdict", lm, **options) if folder else validator_for(lm, **options)
            for folder, lm in _members(programs, lms)
        ]
        return members[0] if len(members) == 1 else Ensemble(members)


def _members(programs: tuple[Path, ...], lms: list[Any]) -> list[tuple[Path | None, Any]]:
    """Pairs programs with models: one with many, or one by one. Without a model a student uses its own weights."""
    from programs.artifact import read_manifest

    for folder in programs:
        if not lms and not read_manifest(folder).has_weights:
            raise UsageError(f"{folder} holds prompts but no model. Name the one to run them on with --model.")
    if len(programs) > 1 and len(lms) not in (0, 1, len(programs)):
        raise UsageError("With several programs, give one --model for all of them, or one for each.")
    pairs = zip(cycle(programs or [None]), cycle(lms or [None]))
    return list(islice(pairs, max(len(programs), len(lms))))


_OPTIONS = (
    click.option(
        "--model", "models", multiple=True, help=f"{MODEL_HELP} Repeat for an ensemble.  [default: the screen]"
    ),
    click.option(
        "--program",
        "programs",
        type=click.Path(path_type=Path),
        multiple=True,
        help="A compiled validator or a student. Repeat likewise.",
    ),
    click.option("--threshold", type=click.FloatRange(0, 1), help="The p_unsafe from which a case needs review."),
    click.option(
        "--calibration",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Take the threshold from this file of `chartproof calibrate`.",
    ),
    click.option("--cascade", is_flag=True, help="The screen settles what it is sure of, and --model takes the rest."),
    click.option("--repair", is_flag=True, help="Have --model propose a small edit for each flagged output."),
    click.option("--encoder", metavar="NAME", help="Another place for the screen's base model: a folder or hub id."),
    click.option("--no-explain", is_flag=True, help="Ask the model for the level alone, in one token."),
)


def choice_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `Choice`, the connection's among them, as one `choice` argument."""
    command = connection_options(option_group("choice", Choice)(function))
    for option in reversed(_OPTIONS):  # Last, so that --help lists them first.
        command = option(command)
    return command
