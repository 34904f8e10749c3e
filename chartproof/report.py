"""`chartproof report`."""

from pathlib import Path
from typing import Any

import click

from data.options import CASE_COLUMNS, FILE, layout_options
from programs.commands import Command

_PATH = click.Path(path_type=Path)


@click.command("report", cls=Command)
@click.argument("results", type=FILE)
@click.option("--cases", type=_PATH, required=True, help="The file that was validated or corrected.")
@click.option("-o", "--out", type=FILE, required=True, help="The page, an .html file. It holds patient text.")
@click.option("--labels", type=_PATH, help="True grades. Adds the confusion matrix, and reviews saved against misses.")
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="A blind audit of N random cases, with no verdicts."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For --sample.")
@layout_options("label_column", *CASE_COLUMNS, "note_column")
def command(results: Path, cases: Path, out: Path, **options: Any) -> None:
    """Write a page on which a clinician reviews verdicts or corrections, and exports labels.

    The page is one file, and makes no network request.
    """
    from chartproof.review import write_report

    written = write_report(results, cases, out, **options)
    kind = "a blind audit" if options["sample"] else "a queue"
    lines = [f"Wrote {out}: {kind} of {written.cases:,} case{'s' * (written.cases != 1)}. It holds patient text."]
    click.echo("\n".join(lines + written.warnings), err=True)
