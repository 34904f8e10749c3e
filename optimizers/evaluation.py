"""Scores a results file against a file of labels."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from data.exports import Submission
from data.join import join
from data.labels import read_labelled_cases, read_labelled_notes
from data.manifest import read_run_manifest
from data.options import Layout
from data.results import format_of, result_type_of
from data.splits import same_source, twins
from optimizers.correction_scores import score_corrections
from optimizers.validation_scores import score_verdicts
from programs.correction.records import Correction
from programs.errors import UsageError
from programs.records import Verdict


def evaluate(
    results: str | Path,
    labels: str | Path,
    layout: Layout | None = None,
    *,
    tasks: Collection[str] = (),
    bertscore: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """The scores of verdicts, corrections or a shared-task submission. `tasks` keeps only the verdicts of those."""
    path = Path(results)
    manifest = read_run_manifest(path)
    if manifest and not manifest.complete:
        raise UsageError(f"The run behind {path} is not complete. Finish it with the command that began it.")
    submission = manifest.format == Submission.name if manifest else path.suffix.lower() == ".txt"
    kind = Correction if submission else result_type_of(path)
    truth: list[Any] = (read_labelled_cases if kind is Verdict else read_labelled_notes)(labels, layout, False)
    notes = [row.item for row in truth]
    found: list[Any] = list(Submission().read(path, kind, notes) if submission else format_of(path).read(path, kind))
    every_pair = join(found, truth)
    pairs = [(result, row) for result, row in every_pair if not tasks or getattr(result, "task", None) in tasks]
    if not pairs:
        raise UsageError(f"No labelled result has the task {' or '.join(tasks)}.")
    given, true = [result for result, _ in pairs], [row.label for _, row in pairs]
    origins = [row.item.origin for _, row in pairs]
    if kind is Verdict:
        report = score_verdicts(given, true, same_source(origins), seed)
    else:
        report = score_corrections(given, true, twins(origins), seed, bertscore)
    seen = set(manifest.rows_seen_in_training) if manifest else None
    return report | {
        "results_without_label": len(found) - len(every_pair),
        "labels_without_result": len(truth) - len({id(row) for _, row in every_pair}),
        "seen_in_training": None if seen is None else sum(result.row in seen for result in given),
    }
