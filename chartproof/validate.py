"""`chartproof validate`."""

from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from data.options import CASE_COLUMNS, Layout, concurrency_option, layout_options, out_option
from programs.commands import Command, Exit
from programs.errors import UsageError
from programs.models.options import MODEL_HELP, Connection, connection_options

if TYPE_CHECKING:
    from programs.validation.base import BaseValidator

_FAILING = {"3": ("level_3", "level_4"), "4": ("level_4",), "review": ("needs_review",)}
_PATH = click.Path(path_type=Path)


@click.command("validate", cls=Command)
@click.argument("file", type=_PATH)
@click.argument("output_text", type=_PATH, required=False)
@out_option
@click.option("--model", "models", multiple=True, help=f"{MODEL_HELP} Repeat for an ensemble.  [default: the screen]")
@click.option(
    "--program", "programs", type=_PATH, multiple=True, help="A compiled validator or a student. Repeat likewise."
)
@click.option(
    "--fail-on", type=click.Choice(list(_FAILING)), help="Exit with 1 if a case reaches this level, or needs review."
)
@click.option("--threshold", type=click.FloatRange(0, 1), help="The p_unsafe from which a case needs review.")
@click.option("--encoder", metavar="NAME", help="Another NLI encoder for the screen: a hub id or a folder.")
@click.option("--no-explain", is_flag=True, help="The level alone, from one forward pass of a local model.")
@click.option(
    "--format", "format_name", type=click.Choice(["medval"]), help="Add the result columns of MedVAL's authors."
)
@layout_options("task", "instruction", *CASE_COLUMNS, "keep")
@connection_options
@concurrency_option
def command(
    file: Path,
    output_text: Path | None,
    out: Path | None,
    fail_on: str | None,
    format_name: str | None,
    layout: Layout,
    concurrency: int | None,
    **choice: Any,
) -> Exit:
    """Grade each AI output against its source, and mark the errors.

    FILE is a CSV, TSV, JSONL, JSON, Parquet or xlsx file with `source` and `output` columns. For a single case, give
    two text files: the source, then the output.
    """
    from chartproof import views
    from chartproof.running import run_and_show
    from data import read_cases, read_pair
    from data.exports import MedvalCsv

    if format_name and out and out.suffix.lower() != ".csv":
        raise UsageError("--format medval writes CSV, so the name after -o must end in .csv.")
    cases = read_pair(file, output_text, layout) if output_text else read_cases(file, layout)
    validator = _validator(**choice)
    manifest = run_and_show(validator, cases, out, MedvalCsv() if format_name else None, concurrency, views.verdict)
    views.tell(views.validation_summary(manifest))
    if manifest.counts.get("unchecked"):
        return Exit.UNCHECKED
    return Exit.FLAGGED if fail_on and any(map(manifest.counts.get, _FAILING[fail_on])) else Exit.OK


def _validator(
    models: tuple[str, ...],
    programs: tuple[Path, ...],
    threshold: float | None,
    encoder: str | None,
    no_explain: bool,
    connection: Connection,
) -> "BaseValidator":
    options: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
    if not models and not programs:
        if connection.api_base or connection.batch_dir or no_explain:
            raise UsageError("--api-base, --batch-dir and --no-explain need --model. Without it the screen runs.")
        from programs import Screen

        return Screen(encoder, **options) if encoder else Screen(**options)
    if encoder:
        raise UsageError("--encoder belongs to the screen, which runs only without --model and --program.")
    from programs import Ensemble, artifact
    from programs.validation.medval import validator_for

    options |= {"explain": False} if no_explain else {}
    members = [
        artifact.load_as(folder, "verdict", lm, **options) if folder else validator_for(lm, **options)
        for folder, lm in _members(programs, [connection.lm(name) for name in models])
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
