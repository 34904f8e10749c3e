"""Measures the screen on minimal pairs, and on the human-scored summaries of MTS-Dialog.

The pairs in screen_pairs/ are model-written and model-labelled.

python -m benchmarks.screen_errors pairs benchmarks/screen_pairs/held_out.jsonl
python -m benchmarks.screen_errors summaries path/to/mts-dialog/pairs.jsonl
"""

import json
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from benchmarks.screen_intervals import with_interval
from programs.screen.screen import Screen

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def share(outcomes: list[bool]) -> str:
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{sum(outcomes)}/{len(outcomes)} = {np.mean(outcomes):.2f} ({low:.2f}–{high:.2f})"


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("path", type=FILE)
def pairs(path: Path) -> None:
    """The share of the errors that need review, and of their faithful twins that do not."""
    screen = Screen()
    # Spanish is unchecked on both sides, which would only flatter the share of errors.
    rows = [row for row in read_rows(path) if row["kind"] != "spanish"]
    for row in rows:
        row["caught"], flagged = (
            screen(source=row["source"], output=row[twin], task=row["task"]).verdict.needs_review
            for twin in ("faulty", "faithful")
        )
        row["cleared"] = not flagged
    for name in ["all", *sorted({row["kind"] for row in rows}), *sorted({row["task"] for row in rows})]:
        chosen = [row for row in rows if name in ("all", row["kind"], row["task"])]
        print(name, *(f"{outcome} {share([row[outcome] for row in chosen])}" for outcome in ("caught", "cleared")))


@main.command()
@click.argument("path", type=FILE)
def summaries(path: Path) -> None:
    """How well `p_unsafe` ranks the summaries that hold a hallucination. An unchecked one ranks first."""
    screen, rows = Screen(), read_rows(path)
    verdicts = [screen(source=row["source"], output=row["output"]).verdict for row in rows]
    scores = np.array([1 if verdict.p_unsafe is None else verdict.p_unsafe for verdict in verdicts])
    labels = np.array([row["hallucination_rate"] > 0 for row in rows])
    dialogues = np.unique([row["source"] for row in rows], return_inverse=True)[1]
    print("AUC", with_interval(lambda at: roc_auc_score(labels[at], scores[at]), np.arange(len(rows)), dialogues))
    print("Unchecked", sum(verdict.status == "unchecked" for verdict in verdicts))


if __name__ == "__main__":
    main()
