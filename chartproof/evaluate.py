"""`chartproof evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from data.options import CASE_COLUMNS, FILE, Layout, layout_options
from programs.commands import Command
from programs.taxonomy import Task

_PATH = click.Path(path_type=Path)


@click.command("evaluate", cls=Command)
@click.argument("results", type=FILE)
@click.option("--labels", type=_PATH, required=True, help="The input with its grades, or a MEDEC file.")
@click.option("--json", "as_json", is_flag=True, help="Print every metric as JSON.")
@click.option(
    "--task",
    "tasks",
    multiple=True,
    type=click.Choice([task.value for task in Task]),
    metavar="TASK",
    help="Score only this task. Repeat for more.",
)
@click.option("--against", type=FILE, metavar="RESULTS", help="Another run on the same cases, to compare in pairs.")
@click.option(
    "--rater",
    "raters",
    type=_PATH,
    multiple=True,
    help="One rater's levels, for alpha and non-inferiority. Repeatable.",
)
@click.option("--rater-column", "rater_columns", multiple=True, metavar="NAME", help="The same, in the labels file.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="How far below a rater the validator may be, and still be non-inferior.",
)
@click.option("--bertscore", metavar="ENCODER", help="Add BERTScore for corrections, with this hub id or folder.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the bootstrap.")
@layout_options("label_column", *CASE_COLUMNS, "note_column")
def command(results: Path, labels: Path, as_json: bool, layout: Layout, **options: Any) -> None:
    """Score verdicts or corrections against labels, with 95% intervals and baselines."""
    from optimizers import evaluate

    report = evaluate(results, labels, layout, **options)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        from chartproof.score_tables import show

        show(report)
