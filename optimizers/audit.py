"""Decides whether a file of labels is a random sample of a run, which is all that a bound on misses can rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from data.join import join
from data.labels import Grade, Review, read_grades
from data.options import Layout
from data.stored import Outcome
from programs.errors import UsageError
from programs.records import Verdict
from programs.taxonomy import RiskLevel

_UNSTATED = Review("", None, None)
_AUDIT = "Make a blind audit with `chartproof report RESULTS --cases FILE --sample N`, and use its export."


@dataclass(frozen=True)
class Sample:
    """Verdicts that were drawn at random, with their true levels."""

    graded: Sequence[tuple[Verdict | Outcome, RiskLevel]]
    skipped: list[int]
    """The places in an audit that lack a grade or a result, though a later one has both."""


def read_sample(verdicts: Sequence[Verdict | Outcome], labels: Path, layout: Layout, random_sample: bool) -> Sample:
    """An audit, labels for every checked case, or labels that the caller states to be a `random_sample`."""
    truth = read_grades(labels, layout, whole=True)
    if any(label.from_queue for label in truth):
        raise UsageError(
            f"{labels} holds labels from the review queue. It shows the riskiest cases first, so the misses are the "
            f"cases least likely to be labelled, and the bound would not hold. {_AUDIT}"
        )
    last, pairs = _last_place(truth, labels), join(verdicts, truth)
    graded = [(verdict, label.label) for verdict, label in pairs]
    if last:
        done = {label.review.audit_place for _, label in pairs if label.review}
        return Sample(graded, [place for place in range(1, last + 1) if place not in done])
    labelled, hashes = {verdict.row for verdict, _ in pairs}, {verdict.case_hash for verdict in verdicts}
    if strays := [label.item.row for label in truth if label.case_hash and label.case_hash not in hashes]:
        raise UsageError(
            f"{len(strays):,} of the labels match no result, first row {strays[0]} of {labels}. "
            "Their texts must be those that were validated, character for character."
        )
    bare = sum(verdict.status == "checked" and verdict.row not in labelled for verdict in verdicts)
    if bare and not random_sample:
        raise UsageError(
            f"{labels} has no label for {bare:,} of the checked cases, and the bound holds only for a random sample. "
            f"{_AUDIT} If you drew these cases at random yourself, say so with --random-sample."
        )
    return Sample(graded, [])


def _last_place(truth: Sequence[Grade], labels: Path) -> int:
    """How far into an audit's random order the grading came; 0 if the labels are no audit."""
    reviews = [label.review or _UNSTATED for label in truth]
    if not any(review.kind == "audit" or review.audit_place for review in reviews):
        return 0
    places, size = [review.audit_place or 0 for review in reviews], reviews[0].audit_size or 0
    for label, review, place in zip(truth, reviews, places, strict=True):
        if review != ("audit", place, size) or not 1 <= place <= size:
            raise UsageError(
                f"Row {label.item.row} of {labels} is not part of the same audit. Use one export, unchanged."
            )
    if len(set(places)) < len(places):
        raise UsageError(f"{labels} has an audit_place more than once. Use one export, unchanged.")
    return max(places)
