"""How an evaluation looks in a terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

from optimizers.intervals import shown

Report = dict[str, Any]

_NOTES = {
    "unchecked": "unchecked, and counted against the system",
    "results_without_label": "results have no label and are left out",
    "labels_without_result": "labels have no result",
    "labels_from_queue": "labels come from the review queue, which is neither random nor blind: use an audit for rates",
    "seen_in_training": "share their source with the program's training data, which flatters these scores",
}


def show(report: Report) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    parts = list(_overall(report))
    for name, section in {"named_errors": _named_errors, "comparison": _comparison, "raters": _raters}.items():
        parts += section(report[name]) if name in report else []
    for part in parts:
        console.print(part)


def _overall(report: Report) -> Iterator[RenderableType]:
    notes = "".join(f"; {report[key]:,} {note}" for key, note in _NOTES.items() if report[key])
    yield f"{report['cases']:,} cases{'' if report['unchecked'] else ', all checked'}{notes}."
    yield _beside_baselines(report)
    if matrix := report.get("confusion_matrix"):
        counts = [[f"true level {level}", *row] for level, row in enumerate(matrix["counts"], 1)]
        yield _table(["", "given 1", "given 2", "given 3", "given 4", "unchecked"], counts)
    if len(tasks := report.get("tasks", {})) > 1:
        rows = [[name, *(scores[name] for scores in tasks.values())] for name in ("cases", "unchecked")]
        yield _table(["", *tasks], rows + _metric_rows(list(tasks.values())))


def _named_errors(scores: Report) -> Iterator[RenderableType]:
    yield (
        f"In {scores['cases']:,} cases the physician named {scores['physician_errors']:,} errors: "
        f"{scores['with_category']:,} with a category, {scores['with_quote']:,} with words that are in the text."
    )
    yield _beside_baselines(scores)
    rows = [[name, *counts.values()] for name, counts in scores["categories"].items()]
    yield _table(["cases with the category", "physician", "validator", "both"], rows)


def _comparison(scores: Report) -> Iterator[RenderableType]:
    test = scores["mcnemar"]
    yield (
        f"Against the other run, which left {scores['other_unchecked']:,} unchecked: only this run is right on "
        f"{test['only_result_right']:,} cases, and only the other on {test['only_other_right']:,} "
        f"(McNemar's exact test, {_p(test['p'])})."
    )
    yield _paired(scores, "other run")


def _raters(scores: Report) -> Iterator[RenderableType]:
    if between := scores["between"]:
        yield f"Krippendorff's alpha between the raters, on the {between['cases']:,} cases that several graded:"
        yield _metrics({"raters": between})
    elif len(scores["each"]) > 1:
        yield "No labelled case has two raters, so there is no alpha between them.\n"
    for name, rater in scores["each"].items():
        yield f"Beside the rater {name}, both scored against the labels of {rater['cases']:,} cases:"
        yield _paired(rater, "rater")
        rows = [
            [metric, test["cases"], _p(test["p"]), "shown" if test["non_inferior"] else "not shown"]
            for metric, test in rater["non_inferiority"].items()
        ]
        yield _table([f"margin {scores['margin']:g}", "cases", "one-sided", "non-inferiority"], rows)


def _p(value: float | None) -> str:
    return "undefined" if value is None else "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _paired(scores: Report, other: str) -> Table:
    return _metrics({"result": scores["result"], other: scores["other"], "difference": scores["difference"]})


def _beside_baselines(scores: Report) -> Table:
    return _metrics({"result": scores, **{name.replace("_", " "): own for name, own in scores["baselines"].items()}})


def _metrics(systems: dict[str, Report]) -> Table:
    return _table(["metric [95% interval]", *systems], _metric_rows(list(systems.values())))


def _metric_rows(systems: list[Report]) -> list[list[str]]:
    metrics = [name for name, score in systems[0].items() if isinstance(score, dict) and "value" in score]
    return [[name, *(shown(scores[name]) if name in scores else "" for scores in systems)] for name in metrics]


def _table(header: list[str], rows: Iterable[list[Any]]) -> Table:
    grid = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        grid.add_row(*map(str, row))
    return grid
