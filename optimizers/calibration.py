"""Sets a validator's review threshold from a site's own labels."""

import hashlib
import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.manifest import RunManifest, file_hash
from data.options import Layout
from data.stored import Outcome, StoredRun
from optimizers.audit import Sample, read_sample
from optimizers.calibrated import Calibration, review_score, validator_hash
from optimizers.intervals import Array, Interval, alike, intervals_of_each, mean, tally
from optimizers.miss_bound import bounded_threshold, unsafe_needed
from programs.errors import UsageError
from programs.records import Verdict


def calibrate(
    results: str | Path,
    labels: str | Path,
    layout: Layout | None = None,
    *,
    max_miss: float = 0.05,
    confidence: float = 0.95,
    prevalence: float | None = None,
    random_sample: bool = False,
) -> Calibration:
    """The highest threshold that, with this confidence, leaves at most `max_miss` of the unsafe cases unflagged.

    `labels` is an audit, or covers every checked case, or is stated to be a `random_sample`. `prevalence` is the share
    of unsafe cases for the workload figures, by default that among the labels.
    """
    if not all(0 < share < 1 for share in (max_miss, confidence, 0.5 if prevalence is None else prevalence)):
        raise UsageError("--max-miss, --confidence and --prevalence are shares between 0 and 1, such as 0.05.")
    run = StoredRun(results)
    run.refuse_as_truth(labels, layout)
    manifest, results_hash, verdicts = _open(run)
    sample = read_sample(verdicts, Path(labels), run.layout_for(layout, labels), random_sample)
    trained_on = set(manifest.rows_seen_in_training)
    threshold = choose_threshold(sample, max_miss, confidence, trained_on)
    given, unsafe = [verdict for verdict, _ in sample.graded], [level.unsafe for _, level in sample.graded]
    scores = _unsafe_scores(sample, trained_on)
    flags = {
        "calibrated": [review_score(verdict) >= threshold for verdict in given],
        "as_run": [verdict.needs_review for verdict in given],
        "review_everything": [True] * len(given),
    }
    if prevalence is not None and all(unsafe):
        raise UsageError("--prevalence needs some labels of level 1 or 2, to tell how many such cases are reviewed.")
    return Calibration(
        validator=manifest.program["name"],
        validator_hash=validator_hash(manifest.program),
        threshold=threshold,
        max_miss=max_miss,
        confidence=confidence,
        counts={
            "labelled": len(given),
            "unsafe": sum(unsafe),
            "unsafe_used": len(scores),
            "unsafe_missed": sum(score < threshold for score in scores),
            "unchecked": sum(verdict.status == "unchecked" for verdict in given),
            "seen_in_training": sum(verdict.row in trained_on for verdict in given),
            "without_p_unsafe": sum(verdict.status == "checked" and verdict.p_unsafe is None for verdict in given),
            "skipped": len(sample.skipped),
        },
        tasks=sorted({verdict.task for verdict in given}),
        prevalence=sum(unsafe) / len(unsafe) if prevalence is None else prevalence,
        per_1000=_per_1000(flags, unsafe, prevalence),
        results_sha256=results_hash,
        labels_sha256=_labels_hash(Path(labels), sample),
    )


def choose_threshold(sample: Sample, max_miss: float, confidence: float, trained_on: Collection[int] = ()) -> float:
    """Raises `UsageError`, which says what is lacking, if the sample cannot give the bound."""
    scores, skipped = _unsafe_scores(sample, trained_on), sample.skipped
    if (threshold := bounded_threshold(scores, max_miss, confidence, unknown=len(skipped))) is not None:
        return threshold
    problems = []
    if skipped:
        problems.append(
            f"The audit skips {len(skipped):,} of its cases, first number {skipped[0]}, or the results lack them. "
            "The hard cases are the likeliest to be skipped, so each counts as a miss, and that voids the bound. "
            "Grade them, and export the audit again."
        )
    if (more := (needed := unsafe_needed(max_miss, confidence)) - len(scores)) > 0:
        cases = (
            f", about {math.ceil(more * len(sample.graded) / len(scores)):,} more cases at this rate" if scores else ""
        )
        problems.append(
            f"A miss rate of at most {max_miss * 100:g}% at {confidence * 100:g}% confidence takes at least {needed:,} "
            f"unsafe cases that were checked and not trained on. The labels have {len(scores):,}: "
            f"label {more:,} more{cases}, or raise --max-miss."
        )
    raise UsageError("\n".join(problems))


def _unsafe_scores(sample: Sample, trained_on: Collection[int]) -> list[float]:
    """An unchecked case is always reviewed, but earns no credit: the outage that caused it may not come again."""
    return [
        review_score(verdict)
        for verdict, level in sample.graded
        if level.unsafe and verdict.status == "checked" and verdict.row not in trained_on
    ]


def _open(run: StoredRun) -> tuple[RunManifest, str, list[Outcome]]:
    path = run.path
    if run.kind is not Verdict:
        raise UsageError(f"{path} holds corrections, which have no threshold. Give the results of `validate`.")
    if run.manifest is None:
        raise UsageError(
            f"{path} has no manifest beside it to say which validator it is from. Run `chartproof validate` with -o."
        )
    if run.manifest.output_sha256 != (found := file_hash(path)):
        raise UsageError(f"{path} was changed after Chartproof wrote it. Calibrate on the results as they were.")
    return run.manifest, found, run.outcomes()


def _labels_hash(labels: Path, sample: Sample) -> str:
    """Of the file. A data set that was named on the hub has none, so there it is of the labels that were read."""
    if labels.is_file():
        return file_hash(labels)
    lines = sorted(f"{verdict.case_hash} {level}\n" for verdict, level in sample.graded)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def _per_1000(
    flags: dict[str, list[bool]], unsafe: Sequence[bool], prevalence: float | None
) -> dict[str, dict[str, Interval]]:
    """The reviews and misses under each way of flagging."""
    kinds, kind_of = alike(np.column_stack([unsafe, *flags.values()]))
    positive, *flagged = kinds.T

    def workload(counts: Array, reviewed: Any) -> dict[str, Array]:
        if prevalence is None:
            reviews, misses = mean(counts, reviewed), mean(counts, positive & ~reviewed)
        else:
            caught = mean(counts, reviewed, among=positive)
            reviews = prevalence * caught + (1 - prevalence) * mean(counts, reviewed, among=~positive)
            misses = prevalence * (1 - caught)
        return {"reviews": 1000 * reviews, "misses": 1000 * misses}

    def statistic(weights: Array) -> dict[str, dict[str, Array]]:
        counts = tally(weights, kind_of, len(kinds))
        return {name: workload(counts, reviewed) for name, reviewed in zip(flags, flagged, strict=True)}

    return intervals_of_each(statistic, range(len(unsafe)))
