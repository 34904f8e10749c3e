"""The settings of the synthesize and filter stages, and their command-line options."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from data.options import SOURCE_COLUMNS, Cluster, cluster_options, concurrency_option, layout_options
from finetune.options import FILE
from finetune.synthesis.consistency import TAU
from programs.commands import option_group
from programs.errors import UsageError
from programs.models.options import MODEL_HELP

PROGRAMS = "validator", "corrector"


@dataclass(frozen=True)
class SynthesisOptions:
    program: str = "validator"
    """What the examples will teach."""
    perturber: Path | None = None
    validator: Path | None = None
    corrector: Path | None = None
    validator_model: str | None = None
    """Validates in the teacher's place."""
    add_rules: bool = False
    levels: tuple[int, ...] = (1, 2, 3, 4)
    """What δ is drawn from. A level that is listed twice is drawn twice as often."""
    seed: int = 0
    concurrency: int | None = None
    cluster: Cluster | None = None

    def __post_init__(self) -> None:
        if self.program not in PROGRAMS:
            raise UsageError(f"--teach takes {' or '.join(PROGRAMS)}.")
        if not self.levels or not set(self.levels) <= {1, 2, 3, 4}:
            raise UsageError("--levels takes levels from 1 to 4, such as 1,2,3,4.")
        for_validator = "perturber", "validator", "validator_model", "add_rules", "levels"
        for name in ["corrector"] if self.program == "validator" else for_validator:
            if getattr(self, name) != getattr(SynthesisOptions, name):
                raise UsageError(f"--{name.replace('_', '-')} does not go with --teach {self.program}.")


@dataclass(frozen=True)
class FilterOptions:
    tau: float = TAU
    paper_filter: bool = False
    no_filter: bool = False
    exclude: tuple[Path, ...] = ()
    exclude_column: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.tau <= 1:
            raise UsageError("--tau is a consistency score, from 0 to 1.")
        if self.no_filter and (self.paper_filter or self.tau != TAU):
            raise UsageError("--no-filter keeps every pair, so it goes with neither --tau nor --paper-filter.")


def _levels(_context: click.Context, _option: click.Parameter, value: str) -> tuple[int, ...]:
    levels = [level.strip() for level in value.split(",")]
    if not set(levels) <= set("1234"):
        raise click.BadParameter("write levels from 1 to 4, such as 1,2,3,4.")
    return tuple(map(int, levels))


_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

teacher_option = click.option(
    "--teacher", required=True, metavar="MODEL", help=f"{MODEL_HELP} Or `rules`, for rule-based edits and no model."
)
input_options = layout_options("task", "instruction", *SOURCE_COLUMNS, "note_column")
_own_options = option_group(
    "synthesis",
    SynthesisOptions,
    click.option(
        "--teach",
        "program",
        type=click.Choice(PROGRAMS),
        default="validator",
        show_default=True,
        help="What the student is to become. A corrector needs labelled notes as INPUTS.",
    ),
    click.option("--perturber", type=_FOLDER, help="A compiled perturber."),
    click.option("--validator", type=_FOLDER, help="A compiled validator, or an earlier student."),
    click.option("--corrector", type=_FOLDER, help="A compiled corrector."),
    click.option("--validator-model", metavar="MODEL", help="The model that validates.  [default: the teacher]"),
    click.option("--add-rules", is_flag=True, help="Add a rule-made pair for each input, beside the teacher's."),
    click.option("--levels", default="1,2,3,4", show_default=True, callback=_levels, help="The levels to draw from."),
    click.option("--seed", default=0, show_default=True, help="Seeds the levels and the rule-based edits."),
    concurrency_option,
)


def synthesis_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `SynthesisOptions`, the cluster's among them, as one `synthesis` argument."""
    return cluster_options(_own_options(function))


filter_options = option_group(
    "filtering",
    FilterOptions,
    click.option("--tau", default=TAU, show_default=True, help="The consistency score that a pair must reach."),
    click.option("--paper-filter", is_flag=True, help="Filter by the score alone, even across the safety line."),
    click.option("--no-filter", is_flag=True, help="Keep every checked pair: the paper's ablation."),
    click.option(
        "--exclude",
        multiple=True,
        type=FILE,
        help="An evaluation set. Inputs that overlap it are removed. Can be repeated.",
    ),
    click.option("--exclude-column", metavar="NAME", help="The column of those files that holds the source."),
)
