"""`chartproof validate`."""

from pathlib import Path

import click

from chartproof.choice import Choice, choice_options
from data.options import CASE_COLUMNS, Cluster, Layout, cluster_options, concurrency_option, layout_options, out_option
from programs.commands import Command, Exit, tell
from programs.errors import UsageError

_FAILING = {"3": ("level_3", "level_4"), "4": ("level_4",), "review": ("needs_review",)}
_PATH = click.Path(path_type=Path)


@click.command("validate", cls=Command)
@click.argument("file", type=_PATH)
@click.argument("output_text", type=_PATH, required=False)
@out_option
@choice_options
@click.option(
    "--fail-on", type=click.Choice(list(_FAILING)), help="Exit with 1 if a case reaches this level, or needs review."
)
@click.option(
    "--format", "format_name", type=click.Choice(["medval"]), help="Add the result columns of MedVAL's authors."
)
@layout_options("task", "instruction", *CASE_COLUMNS, "keep")
@concurrency_option
@cluster_options
def command(
    file: Path,
    output_text: Path | None,
    out: Path | None,
    fail_on: str | None,
    format_name: str | None,
    layout: Layout,
    concurrency: int | None,
    cluster: Cluster,
    choice: Choice,
) -> Exit:
    """Grade each AI output against its source, and mark the errors.

    FILE is a CSV, TSV, JSONL, JSON, Parquet or xlsx file with `source` and `output` columns. For a single case, give
    two text files: the source, then the output.
    """
    from chartproof import summaries, views
    from chartproof.running import run_and_show
    from data import read_cases, read_pair
    from data.exports import MedvalCsv

    if format_name and out and out.suffix.lower() != ".csv":
        raise UsageError("--format medval writes CSV, so the name after -o must end in .csv.")
    if not output_text and _is_one_text(file, layout):
        raise UsageError(
            f"{file} is not a table of cases. For one case, give two text files: the source, then the output.\n"
            "For a table with columns of your own, name them with --source-column and --output-column."
        )
    cases = read_pair(file, output_text, layout) if output_text else read_cases(file, layout)
    validator = choice.validator()
    format = MedvalCsv() if format_name else None
    manifest, reasons = run_and_show(validator, cases, out, format, concurrency, views.verdict, cluster)
    tell(summaries.validation_summary(manifest, reasons))
    if out:
        tell(summaries.written(out, None if output_text else file))
    if manifest.counts.get("unchecked"):
        return Exit.UNCHECKED
    return Exit.FLAGGED if fail_on and any(map(manifest.counts.get, _FAILING[fail_on])) else Exit.OK


def _is_one_text(file: Path, layout: Layout) -> bool:
    """Excel saves a table as .txt too."""
    from data.cases import case_columns
    from data.table import has_columns

    if file.suffix.lower() != ".txt" or layout.source_column or layout.output_column:
        return file.suffix.lower() == ".md"
    return not has_columns(file, case_columns(Layout()), layout.encoding)
