"""`python -m optimizers.compile`, which is also `chartproof compile`."""

from pathlib import Path
from typing import Any

import click

from data.options import FILE, SOURCE_COLUMNS, Bank, bank_options, layout_options
from optimizers.options import CompileOptions, compile_options
from programs.commands import Command, tell
from programs.errors import UsageError
from programs.models.options import MODEL_HELP, Connection, connection_options

_FEWEST_ROWS = 10


@click.command("compile", cls=Command)
@click.argument("program", type=click.Choice(["validator", "corrector", "bank-corrector", "perturber"]))
@click.option(
    "--train",
    type=FILE,
    required=True,
    help="Graded cases; for a corrector, MEDEC notes or faulty and corrected pairs; for the perturber, sources.",
)
@click.option("--val", type=FILE, help="The rows that a search chooses by.  [default: cut from --train]")
@click.option("--test", type=FILE, help="The rows of the final comparison.  [default: cut from --train]")
@click.option("-o", "--out", type=click.Path(path_type=Path), required=True, help="The artifact's folder.")
@click.option("--model", required=True, help=MODEL_HELP)
@compile_options
@bank_options
@click.option(
    "--validator", "judge", type=click.Path(path_type=Path), help="A saved validator that judges the perturber."
)
@connection_options
@layout_options("task", "instruction", *SOURCE_COLUMNS, "note_column", "label_column")
def command(
    program: str,
    train: Path,
    out: Path,
    model: str,
    options: CompileOptions,
    bank: Bank,
    judge: Path | None,
    connection: Connection,
    **files: Any,
) -> None:
    """Optimize a program's prompts and demos on labelled rows, and save it."""
    from optimizers.compiler import compile_program
    from programs import artifact

    if bool(bank.bank) != (program == "bank-corrector"):
        raise UsageError("--bank FILE goes with the bank-corrector, which needs it.")
    lm = connection.lm(model)
    manifest = compile_program(
        artifact.program_class(program)(lm=lm, **bank.keywords()),
        train,
        out,
        options,
        judge=artifact.load_as(judge, "verdict", lm) if judge else None,
        tell=tell,
        **files,
    )
    print(_comparison(manifest.scores))
    held = " Its prompts hold text from the training rows: guard it as you guard them."
    leaks = manifest.demos_hold_training_text or manifest.instructions_may_hold_training_text
    print(f"Saved to {out}.{held if leaks else ''}")


def _comparison(scores: dict[str, Any]) -> str:
    from optimizers.intervals import shown

    metric, gain = scores["metric"], scores["difference"][scores["metric"]]
    rows = scores["held_out_rows"]
    lines = [f"{metric} on {rows} held-out row{'s' * (rows != 1)}, with 95% intervals:"]
    for side in ("uncompiled", "compiled", "difference"):
        unchecked = f"  {count} unchecked" if (count := scores["unchecked"].get(side)) else ""
        lines.append(f"  {side:<11} {shown(scores[side][metric])}{unchecked}")
    if rows < _FEWEST_ROWS:
        return "\n".join([*lines, f"Too few rows to tell whether compiling helped: hold out {_FEWEST_ROWS} or more."])
    if gain["value"] is None or gain["value"] <= 0:
        return "\n".join([*lines, "Compiling did not help. Keep using the uncompiled program."])
    if gain["low"] <= 0:
        return "\n".join([*lines, "Compiling did not help beyond chance: the interval includes no gain."])
    return "\n".join([*lines, "Compiling helped."])


if __name__ == "__main__":
    command()
