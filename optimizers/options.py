"""The settings of a compile, and their command-line options."""

from dataclasses import dataclass

import click

from data.options import concurrency_option
from programs.commands import option_group

OPTIMIZERS = ("bootstrap", "bootstrap-search", "mipro", "gepa")


@dataclass(frozen=True)
class CompileOptions:
    optimizer: str | None = None
    """For every stage; by default each has the paper's."""
    metric: str | None = None
    demos: int = 20
    candidates: int = 6
    seed: int = 0
    max_calls: int | None = None
    concurrency: int | None = None


compile_options = option_group(
    "options",
    CompileOptions,
    click.option("--optimizer", type=click.Choice(OPTIMIZERS), help="For every stage.  [default: the paper's recipe]"),
    click.option(
        "--metric",
        type=click.Choice(["f1", "accuracy", "rouge-l"]),
        help="What the compile is judged by.  [default: f1 for the validator, otherwise accuracy]",
    ),
    click.option(
        "--demos",
        type=click.IntRange(0),
        default=CompileOptions.demos,
        show_default=True,
        help="The most demos in a prompt.",
    ),
    click.option(
        "--candidates",
        type=click.IntRange(1),
        default=CompileOptions.candidates,
        show_default=True,
        help="How many prompts a search tries for each stage.",
    ),
    click.option(
        "--seed", type=int, default=CompileOptions.seed, show_default=True, help="For the split and the search."
    ),
    click.option("--max-calls", type=click.IntRange(0), help="Stop after this many calls. The same command goes on."),
    concurrency_option,
)
