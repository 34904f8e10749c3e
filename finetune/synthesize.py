"""`python -m finetune.synthesize`: has a teacher write and grade examples."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from data.options import Layout
from finetune.options import FILE, jsonl_option, jsonl_path, no_model_option
from finetune.synthesis.options import SynthesisOptions, input_options, synthesis_options, teacher_option
from programs.commands import Command, Exit, tell
from programs.errors import UsageError
from programs.models.options import Connection, connection_options

if TYPE_CHECKING:
    import dspy

    from data.manifest import RunManifest
    from programs.records import Result

_PROGRESS_EVERY = 250


def synthesize(
    inputs: str | Path,
    out: str | Path,
    teacher: "str | dspy.BaseLM",
    options: SynthesisOptions | None = None,
    *,
    layout: Layout | None = None,
    connection: Connection | None = None,
    retry_failed: bool = True,
    tell: Callable[[str], object] = lambda message: None,
) -> "RunManifest":
    """Writes one row for each input to `out`, a JSONL file, and its manifest beside it.

    Called again, it goes on where it stopped. Once the file is whole, another call asks again where a call failed
    for a passing cause, unless `retry_failed` is off. Raises `Waiting` while a `batch/` teacher lacks answers.
    `tell` hears of the progress.
    """
    from data.manifest import read_run_manifest
    from data.results import JsonLines
    from data.runner import own_earlier_run, run_to_file, survey
    from finetune.synthesis.pairs import PairMaker
    from finetune.synthesis.records import Pair
    from finetune.synthesis.teachers import prepare

    out, options = jsonl_path(out), options or SynthesisOptions()
    program, items = prepare(Path(inputs), teacher, options, layout or Layout(), connection or Connection())
    if (earlier := read_run_manifest(out)) and earlier.complete:
        if not retry_failed and own_earlier_run(out, survey(program, items, JsonLines())):
            return earlier
        if isinstance(program, PairMaker):
            with suppress(UsageError):  # The runner says what is wrong with such a file.
                program.begun = {pair.case_hash: pair for pair in JsonLines().read(out, Pair) if pair.worth_retrying}

    def progress(_: object, result: "Result") -> None:
        if result.row % _PROGRESS_EVERY == 0:
            tell(f"Row {result.row:,} is done.")

    return run_to_file(
        program, items, out, concurrency=options.concurrency, cluster=options.cluster, on_result=progress
    )


def summary(manifest: "RunManifest") -> str:
    """How many rows came out whole, and why the others did not."""
    causes = [f"{name.partition(':')[2]} {count:,}" for name, count in manifest.counts.items() if ":" in name]
    lost = f" Unchecked: {', '.join(causes)}." if causes else ""
    return f"Synthesized {manifest.counts.get('checked', 0):,} of {manifest.cases:,} rows.{lost}"


@click.command("synthesize", cls=Command)
@click.argument("inputs", type=FILE)
@jsonl_option
@teacher_option
@no_model_option("--teacher")
@synthesis_options
@input_options
@connection_options
def command(
    inputs: Path, out: Path, teacher: str, synthesis: SynthesisOptions, layout: Layout, connection: Connection
) -> Exit:
    """Write a clean and a perturbed output for each source in INPUTS, and have both validated.

    A column `reference`, or the one that --output-column names, holds a faithful output to take as the clean one.
    """
    manifest = synthesize(inputs, out, teacher, synthesis, layout=layout, connection=connection, tell=tell)
    tell(summary(manifest))
    return Exit.UNCHECKED if manifest.counts.get("unchecked") else Exit.OK


if __name__ == "__main__":
    command()
