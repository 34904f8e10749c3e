"""Decides whether a file of labels is a random sample of a run, which is all that a bound on misses can rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from data.columns import Column
from data.join import join
from data.labels import read_labelled_cases
from data.options import Layout
from data.table import read_rows, whole_number
from programs.errors import UsageError
from programs.records import Verdict
from programs.taxonomy import RiskLevel

_COLUMNS = [Column(name, (name,), holds=name) for name in ("review", "audit_size", "audit_place")]
_AUDIT = "Make a blind audit with `chartproof report RESULTS --cases FILE --sample N`, and use its export."


@dataclass(frozen=True)
class Sample:
    """Verdicts that were drawn at random, with their true levels."""

    graded: list[tuple[Verdict, RiskLevel]]
    skipped: list[int]
    """The places in an audit that lack a grade or a result, though a later one has both."""


def read_sample(verdicts: Sequence[Verdict], labels: Path, layout: Layout, random_sample: bool) -> Sample:
    """An audit, labels for every checked case, or labels that the caller states to be a `random_sample`."""
    truth = read_labelled_cases(labels, layout, texts_required=False)
    if any(label.from_queue for label in truth):
        raise UsageError(
            f"{labels} holds labels from the review queue. It shows the riskiest cases first, so the misses are the "
            f"cases least likely to be labelled, and the bound would not hold. {_AUDIT}"
        )
    places, pairs = _audit_places(labels, layout), join(verdicts, truth)
    # One label may serve several equal cases, but it is one observation.
    graded = {label.item.row: (verdict, label.label) for verdict, label in pairs}
    if places:
        done = {places[row] for row in graded}
        last = max(places[label.item.row] for label in truth)
        return Sample(list(graded.values()), [place for place in range(1, last + 1) if place not in done])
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
    return Sample(list(graded.values()), [])


def _audit_places(labels: Path, layout: Layout) -> dict[int | None, int]:
    """The place in the audit's random order of each row of the file; empty if it is no audit."""
    # Labels have one of these keys, which leads the reader to the same header as before.
    keys = "row", "case_hash", layout.id_column or "id", layout.output_column or "output"
    anchors = [Column(f"key:{name}", (name,), holds=name) for name in keys]
    rows = list(read_rows(labels, [*anchors, *_COLUMNS], layout.encoding, layout.sheet))
    if broken := next((row for row in rows if row.problem), None):
        raise UsageError(f"{broken.place}: {broken.problem}.")
    cells = [{column.role: row.cells.get(column.role, "").strip().lower() for column in _COLUMNS} for row in rows]
    if not any(cell["review"] == "audit" or cell["audit_place"] for cell in cells):
        return {}
    places: dict[int | None, int] = {}
    for number, (row, cell) in enumerate(zip(rows, cells, strict=True), 1):
        place, size = whole_number(cell["audit_place"]) or 0, whole_number(cell["audit_size"]) or 0
        if cell["review"] != "audit" or not 1 <= place <= size or cell["audit_size"] != cells[0]["audit_size"]:
            raise UsageError(f"{row.place}: this row is not part of the same audit. Use one export, unchanged.")
        places[number] = place
    if len(set(places.values())) < len(places):
        raise UsageError(f"{labels} has an audit_place more than once. Use one export, unchanged.")
    return places
