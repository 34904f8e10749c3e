"""Fits the screen's coefficients and its thresholds, and prints the out-of-fold figures.

python -m benchmarks.screen_calibrate path/to/medval-bench-dev/dev.csv [--student DIR] [--write] [--results FILE]
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from benchmarks.lines import write_lines
from data.labels import read_labelled_cases
from data.splits import same_source
from optimizers.intervals import shown
from optimizers.validation_scores import score_verdicts
from programs.records import Case, Verdict
from programs.screen.risk import Calibration, Signals, signals
from programs.screen.screen import BUILT_IN, Screen
from programs.taxonomy import Task

MISSED = 0.08
"""The share of unsafe cases under the review threshold: less than the promised 10%, to leave room for new data."""
_METRICS = "auc", "binary_f1", "macro_f1", "unsafe_missed", "safe_cleared"


def graded_cases(path: Path) -> tuple[list[Case], np.ndarray]:
    """The source-grounded rows of a MedVAL-Bench file, and their physicians' grades."""
    rows = [row for row in read_labelled_cases(path) if row.item.task != Task.MEDICATION2ANSWER]
    return [row.item for row in rows], np.array([row.label for row in rows])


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


def out_of_fold(cases: list[Case], seen: list[Signals], grades: np.ndarray, sources: list[int]) -> list[Verdict]:
    """Each case's verdict, from a calibration that never saw its source."""
    found = {}
    for train, test in GroupKFold(10, shuffle=True, random_state=0).split(seen, groups=sources):
        fitted = fit([seen[at] for at in train], grades[train])
        for at in test:
            level = fitted.risk_level(probability := fitted.p_unsafe(seen[at]))
            found[at] = Verdict(
                row=cases[at].row or at + 1,
                id=cases[at].id,
                case_hash=cases[at].case_hash,
                task=cases[at].task,
                status="checked",
                decided_by="screen:out-of-fold",
                risk_level=level,
                p_unsafe=probability,
                needs_review=level.unsafe or probability >= fitted.threshold,
            )
    return [found[at] for at in range(len(cases))]


def report(verdicts: list[Verdict], grades: np.ndarray, sources: list[int]) -> None:
    scores = score_verdicts(verdicts, grades.tolist(), sources)
    print("| Rows |", " | ".join(_METRICS), "|")
    for name, row in {"all": scores, **scores["tasks"], **scores["baselines"]}.items():
        print(f"| {name} |", " | ".join(shown(row[metric]) for metric in _METRICS), "|")


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--student", type=click.Path(exists=True, file_okay=False, path_type=Path), default=BUILT_IN)
@click.option("--write", is_flag=True, help="Replace the student's calibration.json with the fit on all rows.")
@click.option("--results", type=click.Path(path_type=Path), help="Write the out-of-fold verdicts, as JSONL.")
def main(path: Path, student: Path, write: bool, results: Path | None) -> None:
    cases, grades = graded_cases(path)
    screen = Screen(student=student)
    seen = list(ThreadPoolExecutor(screen.concurrency).map(lambda case: signals(screen.read(case)), cases))
    sources = same_source([case.source for case in cases])
    report(verdicts := out_of_fold(cases, seen, grades, sources), grades, sources)
    print((fitted := fit(seen, grades)).model_dump_json(indent=2))
    if write:
        fitted.write(student)
    if results:
        write_lines(results, [verdict.model_dump(mode="json") for verdict in verdicts])


if __name__ == "__main__":
    main()
