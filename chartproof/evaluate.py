"""`chartproof evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from data.options import CASE_COLUMNS, Layout, layout_options
from programs.commands import Command
from programs.taxonomy import Task

_NOTES = {
    "unchecked": "unchecked, and counted against the system",
    "results_without_label": "results have no label and are left out",
    "labels_without_result": "labels have no result",
    "seen_in_training": "share their source with the program's training data, which flatters these scores",
}


@click.command("evaluate", cls=Command)
@click.argument("results", type=click.Path(path_type=Path))
@click.option(
    "--labels", type=click.Path(path_type=Path), required=True, help="The input with its grades, or a MEDEC file."
)
@click.option("--json", "as_json", is_flag=True, help="Print every metric as JSON.")
@click.option(
    "--task",
    "tasks",
    multiple=True,
    type=click.Choice([task.value for task in Task]),
    metavar="TASK",
    help="Score only this task. Repeat for more.",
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
        _show(report)


def _show(report: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from optimizers.intervals import shown

    console = Console(highlight=False, markup=False, emoji=False)
    console.width = console.width if console.is_terminal else 200

    def table(header: list[str], rows: list[list[str]]) -> None:
        grid = Table(*header, box=box.SIMPLE_HEAD)
        for row in rows:
            grid.add_row(*row)
        console.print(grid)

    notes = "".join(f"; {report[key]:,} {note}" for key, note in _NOTES.items() if report[key] or key == "unchecked")
    console.print(f"{report['cases']:,} cases{notes}.")
    systems = {"result": report, **{name.replace("_", " "): scores for name, scores in report["baselines"].items()}}
    metrics = [name for name, score in report.items() if isinstance(score, dict) and "value" in score]
    table(
        ["metric [95% interval]", *systems],
        [[name, *(shown(scores[name]) if name in scores else "" for scores in systems.values())] for name in metrics],
    )
    if matrix := report.get("confusion_matrix"):
        counts = [[f"true level {level}", *map(str, row)] for level, row in enumerate(matrix["counts"], 1)]
        table(["", "given 1", "given 2", "given 3", "given 4", "unchecked"], counts)
    if len(tasks := report.get("tasks", {})) > 1:
        rows = [[name, *(str(scores[name]) for scores in tasks.values())] for name in ("cases", "unchecked")]
        table(["", *tasks], rows + [[name, *(shown(scores[name]) for scores in tasks.values())] for name in metrics])
