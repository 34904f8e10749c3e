"""`python -m finetune.distill`: from unlabelled text to a local validator (MedVAL, Algorithm 1)."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from data.options import Layout
from finetune.filter import filter_examples
from finetune.options import FILE, folder_option, no_model_option
from finetune.synthesis.options import (
    FilterOptions,
    SynthesisOptions,
    filter_options,
    input_options,
    synthesis_options,
    teacher_option,
)
from finetune.synthesize import summary as synthesis_summary
from finetune.synthesize import synthesize
from finetune.train import check_setup, check_student, summary, train
from finetune.training.options import TrainOptions, student_option, train_options
from programs.commands import Command, tell
from programs.errors import UsageError
from programs.models.options import Connection, connection_options

if TYPE_CHECKING:
    import dspy

    from programs.artifact import Manifest

DATA = "data"
SYNTHESIZED = f"{DATA}/synthesized.jsonl"
EXAMPLES = f"{DATA}/examples.jsonl"


def distill(
    inputs: str | Path,
    out: str | Path,
    teacher: "str | dspy.BaseLM",
    student: str | None = None,
    *,
    synthesis: SynthesisOptions | None = None,
    filtering: FilterOptions | None = None,
    training: TrainOptions | None = None,
    layout: Layout | None = None,
    connection: Connection | None = None,
    tell: Callable[[str], object] = lambda message: None,
) -> "Manifest":
    """Synthesizes, filters and trains, and leaves in `out` a folder that `programs.load` runs.

    Called again, it goes on in the stage where it stopped. `tell` hears of the first two stages.
    """
    out, training = Path(out), training or TrainOptions()
    check_setup(out, training)
    if training.student_kind == "encoder" and synthesis and synthesis.program != "validator":
        raise UsageError("An encoder cannot become the corrector. Leave --student-kind out.")
    from data.manifest import read_run_manifest
    from programs.models.local.weights import release_memory

    filtered = read_run_manifest(out / EXAMPLES) if (out / EXAMPLES).exists() else None
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not (filtered and filtered.complete):
        raise UsageError(
            f"Only training runs on several processes. Write {out / SYNTHESIZED} with finetune.synthesize and "
            f"{out / EXAMPLES} with finetune.filter, then launch this command again."
        )
    check_student(student, training)  # Before the teacher is paid.
    (out / DATA).mkdir(mode=0o700, parents=True, exist_ok=True)
    # Once there are examples, a second try of a failed call would change them under the training run.
    made = synthesize(
        inputs,
        out / SYNTHESIZED,
        teacher,
        synthesis,
        layout=layout,
        connection=connection,
        retry_failed=not filtered,
        tell=tell,
    )
    tell(synthesis_summary(made))
    tell(str(filter_examples(out / SYNTHESIZED, out / EXAMPLES, filtering)))
    release_memory()  # A local teacher and its student need not fit side by side.
    return train(out / EXAMPLES, out, student, training)


@click.command("distill", cls=Command)
@click.argument("inputs", type=FILE)
@folder_option
@teacher_option
@student_option
@no_model_option("--teacher and --student")
@synthesis_options
@filter_options
@train_options
@input_options
@connection_options
def command(
    inputs: Path,
    out: Path,
    teacher: str,
    student: str | None,
    synthesis: SynthesisOptions,
    filtering: FilterOptions,
    training: TrainOptions,
    layout: Layout,
    connection: Connection,
) -> None:
    """Synthesize examples from the sources in INPUTS, filter them, and train a local student on them.

    A column `reference`, or the one that --output-column names, holds a faithful output to take as the clean one.
    """
    manifest = distill(
        inputs,
        out,
        teacher,
        student,
        synthesis=synthesis,
        filtering=filtering,
        training=training,
        layout=layout,
        connection=connection,
        tell=tell,
    )
    click.echo(summary(manifest, out))
    tell(f"{out / DATA} holds the text of your inputs. The student runs without it.")


if __name__ == "__main__":
    command()
