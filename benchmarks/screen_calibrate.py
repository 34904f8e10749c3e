"""Fits the screen's coefficients and its thresholds, and prints the out-of-fold figures.

python -m benchmarks.screen_calibrate path/to/medval-bench-dev/dev.csv [--write]
"""

import csv
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GroupKFold

from benchmarks.screen_intervals import with_interval
from programs.records import Case
from programs.screen import risk
from programs.screen.risk import Calibration, Signals, signals
from programs.screen.screen import DEFAULT_ENCODER, Screen
from programs.taxonomy import Task

MISSED = 0.07
"""The share of unsafe cases under the review threshold: less than the promised 10%, to leave room for new data."""


def graded_cases(path: Path) -> tuple[list[Case], np.ndarray]:
    """The source-grounded rows of a MedVAL-Bench file, and their physicians' grades."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["task"] not in (Task.MEDICATION2ANSWER, Task.BHC2SPANISH)]
    cases = [Case(source=row["input"], output=row["output"], task=Task(row["task"])) for row in rows]
    return cases, np.array([int(row["physician_risk_grade"]) for row in rows])


def fit(seen: list[Signals], grades: np.ndarray) -> Calibration:
    model = LogisticRegression(C=1).fit([list(case.values.values()) for case in seen], grades >= 3)
    weights = dict(zip(seen[0].values, model.coef_[0].round(3), strict=True))
    fitted = Calibration(intercept=model.intercept_[0].round(3), weights=weights, level_cuts=(0, 0, 0), threshold=0)
    # Each level gets the share of the cases that the physicians gave it.
    weighed = [fitted.weigh(case) for case in seen]
    low, middle, high = (round(float(np.quantile(weighed, np.mean(grades < level))), 3) for level in (2, 3, 4))
    fitted.level_cuts = low, middle, high
    unsafe = [fitted.p_unsafe(case) for case, grade in zip(seen, grades, strict=True) if grade >= 3]
    fitted.threshold = round(float(np.quantile(unsafe, MISSED)), 3)
    return fitted


def out_of_fold(seen: list[Signals], grades: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Each case's probability, level and review flag, from a calibration that never saw its source."""
    found = np.zeros((len(seen), 3))
    for train, test in GroupKFold(10, shuffle=True, random_state=0).split(seen, groups=sources):
        fitted = fit([seen[at] for at in train], grades[train])
        for at in test:
            level = fitted.risk_level(probability := fitted.p_unsafe(seen[at]))
            found[at] = probability, level, level.unsafe or probability >= fitted.threshold
    return found


def report(found: np.ndarray, grades: np.ndarray, sources: np.ndarray, tasks: np.ndarray) -> None:
    (probability, level, review), unsafe = found.T, grades >= 3
    metrics = {
        "AUC": lambda rows: roc_auc_score(unsafe[rows], probability[rows]),
        "Binary F1": lambda rows: f1_score(unsafe[rows], level[rows] >= 3),
        "Macro F1": lambda rows: f1_score(grades[rows], level[rows], average="macro"),
        "Unsafe missed": lambda rows: 1 - review[rows][unsafe[rows]].mean(),
        "Safe cleared": lambda rows: 1 - review[rows][~unsafe[rows]].mean(),
    }
    print("| Rows |", " | ".join(metrics), "|")
    for name, chosen in [("all", tasks != ""), *((task, tasks == task) for task in np.unique(tasks))]:
        rows = np.flatnonzero(chosen)
        figures = (with_interval(metric, rows, sources) for metric in metrics.values())
        print(f"| {name} ({len(rows)}) |", " | ".join(figures), "|")
    print(f"Everything is unsafe: binary F1 {f1_score(unsafe, np.ones_like(unsafe)):.2f}")


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--encoder", default=DEFAULT_ENCODER)
@click.option("--write", is_flag=True, help="Replace the screen's calibration.json with the fit on all rows.")
def main(path: Path, encoder: str, write: bool) -> None:
    cases, grades = graded_cases(path)
    screen = Screen(encoder)
    seen = [signals(screen.read(case)) for case in cases]
    sources = np.unique([case.source for case in cases], return_inverse=True)[1]
    report(out_of_fold(seen, grades, sources), grades, sources, np.array([case.task.value for case in cases]))
    fitted = fit(seen, grades).model_dump_json(indent=2)
    print(fitted)
    if write:
        Path(risk.__file__).with_name("calibration.json").write_text(fitted + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
