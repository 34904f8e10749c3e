"""`chartproof correct`."""

from pathlib import Path

import click

from data.options import Bank, Layout, bank_options, concurrency_option, layout_options, out_option
from programs.commands import Command, Exit
from programs.errors import UsageError
from programs.models.options import MODEL_HELP, Connection, connection_options


@click.command("correct", cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@out_option
@click.option("--model", help=MODEL_HELP)
@click.option("--program", type=click.Path(path_type=Path), help="A compiled or distilled corrector.")
@bank_options
@click.option(
    "--format", "format_name", type=click.Choice(["mediqa"]), help="Write the shared task's submission lines."
)
@click.option("--paper-gate", is_flag=True, help="Drop a fix under ROUGE-L 0.7, as the paper does. For reproducing it.")
@click.option("--fail-on", type=click.Choice(["review"]), help="Exit with 1 if a note is flagged.")
@layout_options("note_column", "keep")
@connection_options
@concurrency_option
def command(
    file: Path,
    out: Path | None,
    model: str | None,
    program: Path | None,
    bank: Bank,
    format_name: str | None,
    paper_gate: bool,
    fail_on: str | None,
    layout: Layout,
    connection: Connection,
    concurrency: int | None,
) -> Exit:
    """Find the wrong sentence in each note, and propose a fix.

    FILE is one note as a .txt file, a table with a `note` or `text` column, or a MEDEC or MEDIQA-CORR file.
    """
    from chartproof import views
    from chartproof.running import run_and_show
    from data import read_notes
    from data.exports import Submission
    from programs import artifact

    if not model and not (program and artifact.read_manifest(program).has_weights):
        raise UsageError(
            "Correcting a note takes medical knowledge, so it needs a language model. Name one with --model, "
            "such as --model openai/NAME --api-base http://localhost:8000/v1."
        )
    lm, options = connection.lm(model) if model else None, {"paper_gate": paper_gate, **bank.keywords()}
    if program:
        corrector = artifact.load_as(program, "correction", lm, **options)
    else:
        corrector = artifact.program_class("bank-corrector" if bank.bank else "corrector")(lm, **options)
    notes = read_notes(file, layout)
    manifest = run_and_show(corrector, notes, out, Submission() if format_name else None, concurrency, views.correction)
    views.tell(views.correction_summary(manifest))
    if manifest.counts.get("unchecked"):
        return Exit.UNCHECKED
    return Exit.FLAGGED if fail_on and manifest.counts.get("flagged") else Exit.OK
