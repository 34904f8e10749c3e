"""Scores a results file against a file of labels."""

import gc
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.join import join
from data.labels import Labelled, read_labelled_cases, read_labelled_notes, read_second_file
from data.options import Layout
from data.splits import same_source, twins
from data.stored import StoredRun
from optimizers.correction_scores import correction_statistic, score_corrections, similarities_for
from optimizers.error_scores import score_errors
from optimizers.paired import discordant, mcnemar, paired_scores
from optimizers.raters import MARGIN, score_raters
from optimizers.validation_scores import Grades, score_verdicts
from programs.errors import UsageError
from programs.records import Verdict
from programs.taxonomy import RiskLevel

Pairs = list[tuple[Any, Labelled[Any, Any]]]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Records hold no cycles, and on a large file the search for some takes as long as the reading."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def evaluate(
    results: str | Path,
    labels: str | Path,
    layout: Layout | None = None,
    *,
    tasks: Collection[str] = (),
    against: str | Path | None = None,
    raters: Sequence[str | Path] = (),
    rater_columns: Sequence[str] = (),
    margin: float = MARGIN,
    bertscore: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """The scores of verdicts, corrections or a shared-task submission. `tasks` keeps only the verdicts of those.

    `against` is another run on the same cases. `raters` are files of one rater's levels each, and `rater_columns` are
    such columns of the labels file; `margin` is how far the validator may fall below a rater and be non-inferior.
    """
    run = StoredRun(results)
    if run.kind is not Verdict and (raters or rater_columns):
        raise UsageError(f"Raters give risk levels, and {run.path} holds corrections. Leave the raters out.")
    truth: list[Any] = (read_labelled_cases if run.kind is Verdict else read_labelled_notes)(labels, layout, False)
    found = run.results(row.item for row in truth)
    every_pair = join(found, truth)
    pairs = [pair for pair in every_pair if not tasks or getattr(pair[0], "task", None) in tasks]
    if not pairs:
        raise UsageError(f"No labelled result has the task {' or '.join(tasks)}.")
    given, true = [result for result, _ in pairs], [row.label for _, row in pairs]
    groups = (same_source if run.kind is Verdict else twins)([row.item.origin for _, row in pairs])
    if run.kind is Verdict:
        report = score_verdicts(given, true, groups, seed) | _named_errors(pairs, groups, seed)
    else:
        report = score_corrections(given, true, groups, seed, bertscore)
    if against:
        other = StoredRun(against)
        if other.kind is not run.kind:
            raise UsageError(f"Of {run.path} and {other.path}, one holds verdicts and the other corrections.")
        report["comparison"] = _compare(pairs, other.results(row.item for row in truth), groups, seed, bertscore)
    if raters or rater_columns:
        graded = _read_raters(raters, rater_columns, labels, layout or Layout())
        levels = {name: _levels_by(name, rows, found, given) for name, rows in graded.items()}
        report["raters"] = score_raters(given, true, levels, groups, seed, margin)
    seen = set(run.manifest.rows_seen_in_training) if run.manifest else None
    return report | {
        "results_without_label": len(found) - len(every_pair),
        "labels_without_result": len(truth) - len({id(row) for _, row in every_pair}),
        "labels_from_queue": sum(row.from_queue for _, row in pairs),
        "seen_in_training": None if seen is None else sum(result.row in seen for result in given),
    }


def _named_errors(pairs: Pairs, groups: list[int], seed: int) -> dict[str, Any]:
    if not any(row.assessment for _, row in pairs):
        return {}
    from data.assessments import named_errors  # It loads DSPy, which takes seconds.

    named = [named_errors(row.assessment or "", row.item) for _, row in pairs]
    # Above level 1 there was an error. If the physician did not say which, there is nothing to compare.
    if not (kept := [at for at, (_, row) in enumerate(pairs) if named[at] or row.label == RiskLevel.NONE]):
        return {}
    cases, found = [pairs[at][1].item for at in kept], [pairs[at][0].errors for at in kept]
    return {"named_errors": score_errors(cases, found, [named[at] for at in kept], [groups[at] for at in kept], seed)}


def _compare(pairs: Pairs, others: list[Any], groups: list[int], seed: int, bertscore: str | None) -> dict[str, Any]:
    by_place = {(other.row, other.case_hash): other for other in others}
    by_hash = {other.case_hash: other for other in others}
    if lost := [result.row for result, _ in pairs if result.case_hash not in by_hash]:
        raise UsageError(
            f"The other run lacks {len(lost):,} of the {len(pairs):,} labelled cases, first that of row {lost[0]}. "
            "Run both on the same file, or give only the labels of the cases that they share."
        )
    given, true = [result for result, _ in pairs], [row.label for _, row in pairs]
    sides = given, [by_place.get((result.row, result.case_hash), by_hash[result.case_hash]) for result in given]
    if isinstance(given[0], Verdict):
        first, second = (Grades.of(side, true).statistic() for side in sides)
        right = [Grades.of(side, true).right for side in sides]
    else:
        similarities = similarities_for(bertscore)
        first, second = (correction_statistic(side, true, similarities) for side in sides)
        right = [[a.error_flag == b.error_flag for a, b in zip(side, true, strict=True)] for side in sides]
    wins, losses = discordant(*right)
    return {
        **paired_scores(first, second, groups, seed),
        "other_unchecked": sum(other.status == "unchecked" for other in sides[1]),
        "mcnemar": {"only_result_right": wins, "only_other_right": losses, "p": mcnemar(wins, losses)},
    }


def _read_raters(
    files: Sequence[str | Path], columns: Sequence[str], labels: str | Path, layout: Layout
) -> dict[str, list[Any]]:
    if len({*(Path(file).resolve() for file in [*files, labels]), *columns}) <= len(files) + len(columns):
        raise UsageError("A rater is named twice, or is the labels file itself. Agreement with oneself is perfect.")
    return {str(file): read_second_file(read_labelled_cases, file, layout) for file in files} | {
        name: read_labelled_cases(labels, replace(layout, label_column=name), False) for name in columns
    }


def _levels_by(rater: str, graded: list[Any], found: list[Any], given: list[Any]) -> list[int | None]:
    try:
        levels = {id(result): row.label for result, row in join(found, graded)}
    except UsageError as error:
        raise UsageError(f"{rater}: {error}") from None
    return [levels.get(id(result)) for result in given]
