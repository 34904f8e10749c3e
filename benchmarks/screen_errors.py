"""Measures the screen on minimal pairs, on whole notes with a planted error, and on human-scored summaries.

The pairs in screen_pairs/ and the errors in screen_notes.jsonl are model-written and model-labelled.

python -m benchmarks.screen_errors pairs benchmarks/screen_pairs/held_out.jsonl
python -m benchmarks.screen_errors notes DATA
python -m benchmarks.screen_errors summaries DATA/mts-dialog/pairs.jsonl
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.stats import binomtest

from benchmarks.lines import read_lines
from benchmarks.public_records import changed, public_records
from data.runner import run
from data.splits import same_source
from optimizers.intervals import intervals, shown
from optimizers.validation_scores import verdict_statistic
from programs.records import Case, Verdict
from programs.screen.screen import Screen
from programs.taxonomy import Task

PATH = click.Path(exists=True, path_type=Path)


def share(outcomes: Sequence[bool]) -> str:
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{sum(outcomes)}/{len(outcomes)} = {np.mean(outcomes):.2f} ({low:.2f}–{high:.2f})"


def verdicts(rows: Sequence[dict[str, Any]], output: str) -> list[Verdict]:
    cases = [Case(source=row["source"], output=row[output], task=row.get("task", Task.GENERAL)) for row in rows]
    found = list(run(Screen(), cases))
    print(f"{output}: {sum(verdict.status == 'unchecked' for verdict in found)} unchecked")
    return found


def report(rows: Sequence[dict[str, Any]], *groupings: str, **outcomes: Sequence[bool]) -> None:
    groups = {"all": list(range(len(rows)))}
    for grouping in groupings:
        for at, row in enumerate(rows):
            groups.setdefault(row[grouping], []).append(at)
    for group, members in groups.items():
        print(group, *(f"{name} {share([found[at] for at in members])}" for name, found in outcomes.items()))


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("path", type=PATH)
def pairs(path: Path) -> None:
    """The share of the errors that need review, and of their faithful twins that do not."""
    rows = read_lines(path)
    caught = [verdict.needs_review for verdict in verdicts(rows, "faulty")]
    report(rows, "kind", caught=caught, cleared=[not verdict.needs_review for verdict in verdicts(rows, "faithful")])


@main.command()
@click.argument("data", type=PATH)
def notes(data: Path) -> None:
    """The share of the planted errors that need review and that are marked, and of the untouched notes flagged."""
    records, rows = public_records(data), read_lines(Path(__file__).with_name("screen_notes.jsonl"))
    for row in rows:
        source, note = records[row["id"]]
        row |= {"source": source, "untouched": note, "planted": changed(note, row["changes"]), "task": Task.FULL_NOTE}
        row["data set"] = row["id"].partition(":")[0]
    planted, untouched = verdicts(rows, "planted"), verdicts(rows, "untouched")
    report(
        rows,
        "data set",
        "kind",
        caught=[verdict.needs_review for verdict in planted],
        marked=[verdict.needs_review and _marks(verdict, row) for verdict, row in zip(planted, rows, strict=True)],
        untouched_flagged=[verdict.needs_review for verdict in untouched],
    )


def _marks(verdict: Verdict, row: dict[str, Any]) -> bool:
    """Whether an error lies on the changed words; for a removed order, whether any omission is listed."""
    if row["kind"] == "omitted-order":
        return any(error.category.group == "omission" for error in verdict.errors)
    start, end = row["changes"][0][0], row["changes"][-1][1] + len(row["planted"]) - len(row["untouched"])
    return any(span[0] < end and span[1] > start for error in verdict.errors if (span := error.output_span))


@main.command()
@click.argument("path", type=PATH)
def summaries(path: Path) -> None:
    """How well `p_unsafe` ranks the summaries that hold a hallucination."""
    rows = read_lines(path)
    statistic = verdict_statistic(verdicts(rows, "output"), [3 if row["hallucination_rate"] else 1 for row in rows])
    print("AUC", shown(intervals(statistic, same_source([row["source"] for row in rows]))["auc"]))


if __name__ == "__main__":
    main()
