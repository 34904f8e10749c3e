"""`python -m finetune.train`: teaches a small model the examples that the filter kept."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from finetune.options import FILE, folder_option, no_model_option
from finetune.training.advice import objection
from finetune.training.options import DEFAULT_STUDENT, TrainOptions, student_option, train_options
from programs.commands import Command
from programs.errors import UsageError, require_extra

if TYPE_CHECKING:
    from programs.artifact import Manifest

_DEFAULTS = TrainOptions()
_TABLES = ".csv", ".tsv", ".xlsx", ".parquet"


def train(
    examples: str | Path, out: str | Path, student: str | None = None, options: TrainOptions = _DEFAULTS
) -> "Manifest":
    """Trains a LoRA adapter, scores it on held-out sources, and leaves in `out` a folder that `programs.load` runs.

    Called again, it goes on from its last checkpoint. Under `accelerate launch` only the first process returns:
    the others exit when the training is done.
    """
    if Path(examples).suffix.lower() in _TABLES:
        raise UsageError(
            f"{examples} is a table, and training reads JSONL: one example a line, as `filter` and the review page "
            "write it. To make examples from the table's sources, use `chartproof distill`."
        )
    check_setup(out := Path(out), options)
    student = _located(student)
    if options.student_kind == "encoder":
        from finetune.encoder.stage import run_stage as run_encoder_stage

        return run_encoder_stage(Path(examples), out, student, options)
    from finetune.training.stage import run_stage

    manifest = run_stage(Path(examples), out, student or DEFAULT_STUDENT, options)
    if manifest is None:
        raise SystemExit(0)
    return manifest


def check_setup(out: Path, options: TrainOptions) -> None:
    """Lets a longer job fail at its start, and not when it comes to train."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Name a folder for the student.")
    if options.student_kind == "lm":
        require_extra("train", "trl")


def check_student(student: str | None, options: TrainOptions) -> None:
    """Refuses a student that cannot be trained. It downloads one that is not on disk, but loads no weights."""
    if options.student_kind == "encoder":
        from finetune.encoder.stage import check_encoder

        check_encoder(_located(student), options)
    else:
        from finetune.training.trainer import check_base

        check_base(_located(student) or DEFAULT_STUDENT)


def _located(student: str | None) -> str | None:
    """A folder's whole path, or the hub id."""
    if not student:
        return None
    folder = Path(student := student.removeprefix("hf/")).expanduser()
    return str(folder.resolve()) if folder.is_dir() else student


def summary(manifest: "Manifest", out: str | Path) -> str:
    """The student before and after, and either how to run it or why not to."""
    from finetune.training.card import score_table

    verb = "correct" if manifest.program == "corrector" else "validate"
    advice = objection(manifest.scores) or f"Run it with: chartproof {verb} FILE --program {out}"
    return f"{score_table(manifest.scores)}\n\nSaved to {out}. {advice}"


@click.command("train", cls=Command)
@click.argument("examples", type=FILE)
@folder_option
@student_option
@no_model_option("--student")
@train_options
def command(examples: Path, out: Path, student: str | None, training: TrainOptions) -> None:
    """Train a local student on EXAMPLES, a JSONL file of graded outputs or of the corrector's calls."""
    click.echo(summary(train(examples, out, student, training), out))


if __name__ == "__main__":
    command()
