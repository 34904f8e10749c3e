"""Scores a results file against a file of labels."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from data.join import join
from data.labels import Labelled, read_grades, read_labelled_cases, read_second_file
from data.note_labels import read_labelled_notes
from data.options import Layout
from data.splits import twins
from data.stored import Outcome, StoredRun
from optimizers.correction_scores import correction_statistic, score_corrections, similarities_for
from optimizers.error_scores import score_errors
from optimizers.paired import discordant, mcnemar, paired_scores
from optimizers.raters import MARGIN, score_raters
from optimizers.validation_scores import Grades, score_verdicts
from programs.errors import UsageError
from programs.records import Verdict
from programs.taxonomy import RiskLevel

Pairs = list[tuple[Any, Labelled[Any, Any]]]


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
    run.refuse_as_truth(labels, layout)
    stated, layout = layout, run.layout_for(layout, labels)
    if run.kind is not Verdict and (raters or rater_columns):
        raise UsageError(f"Raters give risk levels, and {run.path} holds corrections. Leave the raters out.")
    truth: list[Any] = (
        read_grades(labels, layout, source_hashes=True)
        if run.kind is Verdict
        else read_labelled_notes(labels, layout, texts_required=False)
    )
    found = _scorable(run, truth)
    every_pair = join(found, truth)
    pairs = [pair for pair in every_pair if not tasks or getattr(pair[0], "task", None) in tasks]
    if not pairs:
        raise UsageError(f"No labelled result has the task {' or '.join(tasks)}.")
    given, true = [result for result, _ in pairs], [row.label for _, row in pairs]
    if run.kind is Verdict:
        groups = _same_source(pairs)
        report = score_verdicts(given, true, groups, seed)
        if any(row.assessment for _, row in pairs):
            report |= _named_errors(pairs, run, read_labelled_cases(labels, layout, False), groups, seed)
    else:
        groups = twins([row.item.origin for _, row in pairs])
        report = score_corrections(given, true, groups, seed, bertscore)
    if against:
        other = StoredRun(against)
        if other.kind is not run.kind:
            raise UsageError(f"Of {run.path} and {other.path}, one holds verdicts and the other corrections.")
        report["comparison"] = _compare(pairs, _scorable(other, truth), groups, seed, bertscore)
    if raters or rater_columns:
        graded = _read_raters(run, raters, rater_columns, labels, stated)
        levels = {name: _levels_by(name, rows, found, given) for name, rows in graded}
        report["raters"] = score_raters(given, true, levels, groups, seed, margin)
    seen = set(run.manifest.rows_seen_in_training) if run.manifest else None
    return report | {
        "results_without_label": len(found) - len(every_pair),
        "labels_without_result": len(truth) - len(every_pair),
        "labels_from_queue": sum(row.from_queue for _, row in pairs),
        "seen_in_training": None if seen is None else sum(result.row in seen for result in given),
    }


def _scorable(run: StoredRun, truth: list[Any]) -> list[Any]:
    return run.outcomes() if run.kind is Verdict else run.results(row.item for row in truth)


def _same_source(pairs: Pairs) -> list[int]:
    """A group number for each pair. One whose label has no source stands alone."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(row.item.source_hash or row.item.row, len(numbers)) for _, row in pairs]


def _named_errors(pairs: Pairs, run: StoredRun, whole: list[Any], groups: list[int], seed: int) -> dict[str, Any]:
    """`whole` is the labels with their texts."""
    from data.assessments import named_errors  # It loads DSPy and the validators.

    case_in = {row.item.row: row.item for row in whole}
    named = [named_errors(row.assessment or "", case_in[row.item.row]) for _, row in pairs]
    # Above level 1 there was an error. If the physician did not say which, there is nothing to compare.
    if not (kept := [at for at, (_, row) in enumerate(pairs) if named[at] or row.label == RiskLevel.NONE]):
        return {}
    outcomes = {pairs[at][0] for at in kept}
    errors = {outcome: verdict.errors for verdict in run.read() if (outcome := Outcome.of(verdict)) in outcomes}
    cases, found = [case_in[pairs[at][1].item.row] for at in kept], [errors[pairs[at][0]] for at in kept]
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
    if isinstance(given[0], Outcome):
        grades = [Grades.of(side, true) for side in sides]
        first, second = (side.statistic() for side in grades)
        right = [side.right for side in grades]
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
    run: StoredRun, files: Sequence[str | Path], columns: Sequence[str], labels: str | Path, layout: Layout | None
) -> Iterator[tuple[str, list[Any]]]:
    if len({*(Path(file).resolve() for file in [*files, labels]), *columns}) <= len(files) + len(columns):
        raise UsageError("A rater is named twice, or is the labels file itself. Agreement with oneself is perfect.")
    for file in files:
        yield str(file), read_second_file(read_grades, file, run.layout_for(layout, file))
    for name in columns:
        yield name, read_grades(labels, replace(run.layout_for(layout, labels), label_column=name))


def _levels_by(rater: str, graded: list[Any], found: list[Any], given: list[Any]) -> list[int | None]:
    # Where any copy of a text could take the rater's grade, the copy that is scored must.
    scored = set(map(id, given))
    try:
        pairs = join(sorted(found, key=lambda result: id(result) not in scored), graded)
    except UsageError as error:
        raise UsageError(f"{rater}: {error}") from None
    levels = {id(result): row.label for result, row in pairs}
    return [levels.get(id(result)) for result in given]
