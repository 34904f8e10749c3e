"""`chartproof correct`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from data.options import (
    Bank,
    Cluster,
    Layout,
    bank_options,
    cluster_options,
    concurrency_option,
    layout_options,
    out_option,
)
from programs.commands import Command, Exit, tell
from programs.errors import UsageError
from programs.models.options import MODEL_HELP, Connection, connection_options

if TYPE_CHECKING:
    import dspy

    from programs.program import Program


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
@cluster_options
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
    cluster: Cluster,
) -> Exit:
    """Find the wrong sentence in each note, and propose a fix.

    FILE is one note as a .txt file, a table with a `note` or `text` column, or a MEDEC or MEDIQA-CORR file.
    """
    from chartproof import summaries, views
    from chartproof.running import run_and_show
    from data import read_notes
    from data.exports import Submission

    corrector = corrector_for(connection.lm(model) if model else None, program, bank, "--model", paper_gate)
    notes = read_notes(file, layout)
    format = Submission() if format_name else None
    manifest, reasons = run_and_show(corrector, notes, out, format, concurrency, views.correction, cluster)
    tell(summaries.correction_summary(manifest, reasons))
    if out:
        tell(summaries.written(out, file))
    if manifest.counts.get("unchecked"):
        return Exit.UNCHECKED
    return Exit.FLAGGED if fail_on and manifest.counts.get("flagged") else Exit.OK


def corrector_for(
    lm: "dspy.BaseLM | None", program: Path | None, bank: Bank, model_option: str, paper_gate: bool = False
) -> "Program":
    """The corrector that a command's options name. `model_option` is the one that names its model."""
    from programs import artifact

    if not lm and not (program and artifact.read_manifest(program).has_weights):
        raise UsageError(
            f"Correcting a note takes medical knowledge, so it needs a language model. Name one with {model_option}, "
            f"such as {model_option} openai/NAME --api-base http://localhost:8000/v1."
        )
    options = {"paper_gate": paper_gate, **bank.keywords()}
    if program:
        return artifact.load_as(program, "correction", lm, **options)
    return artifact.program_class("bank-corrector" if bank.bank else "corrector")(lm, **options)
