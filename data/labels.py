"""A labelled row, and the reader of the true risk levels of cases."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from data.cases import case_columns, case_of
from data.columns import Column
from data.options import Layout
from data.table import Row, read_rows, whole_number
from programs.errors import UsageError
from programs.records import Case, source_hash
from programs.taxonomy import RiskLevel, Task

T = TypeVar("T")
L = TypeVar("L")
F = TypeVar("F", bound="Labelled[Any, Any]")

_LEVEL = Column(
    "level",
    ("physician_risk_grade", "risk_level", "risk_grade", "label"),
    True,
    "the true risk level",
    "--label-column",
)
_ASSESSMENT = Column("assessment", ("physician_error_assessment",), holds="the errors that the rater named")
KEYS = [
    Column("row", ("row",), holds="the row"),
    Column("case_hash", ("case_hash",), holds="the hash"),
    Column("review", ("review",), holds="the kind of review"),
    Column("audit_place", ("audit_place",), holds="the place in the audit"),
    Column("audit_size", ("audit_size",), holds="the size of the audit"),
]
_GRADE = re.compile(r"(?:level\s*)?([1-4])(?:[.,]0+)?(?:\s*\(.*\))?")
UNLABELLED = ("", "na", "n/a", "nan", "none", "null")


class Stub(NamedTuple):
    """A case without its texts."""

    row: int | None
    id: str | None
    task: Task
    source_hash: str | None


class Review(NamedTuple):
    """What the review page's export says of how a label was given."""

    kind: str
    audit_place: int | None
    audit_size: int | None


@dataclass(frozen=True, slots=True)
class Labelled(Generic[T, L]):
    """A case or a note with its label. A file of labels alone gives items with no text."""

    item: T
    label: L
    case_hash: str | None = None
    """The hash of its texts, or the one that the file states."""
    stated_row: int | None = None
    has_task: bool = False
    review: Review | None = None
    assessment: str | None = None
    """The rater's own account of the errors; None if the file has no such column."""

    @property
    def from_queue(self) -> bool:
        """Whether it was graded in the review page's queue: riskiest first, and with the verdict in sight."""
        return self.review is not None and "queue" in self.review.kind


Grade = Labelled[Stub, RiskLevel]


def read_labelled_cases(
    file: str | Path, layout: Layout | None = None, texts_required: bool = True
) -> list[Labelled[Case, RiskLevel]]:
    """The graded rows of a file. Rows with no grade are left out."""
    rows = _graded(file, layout or Layout(), texts_required, whole=texts_required)
    return not_empty([keyed(row, case, level, case_hash) for row, case, level, case_hash in rows], file)


def read_grades(
    file: str | Path, layout: Layout | None = None, *, whole: bool = False, source_hashes: bool = False
) -> list[Grade]:
    """`read_labelled_cases` for scoring, which needs no text and holds none. With `whole`, a broken row is refused."""
    grades = []
    for row, case, level, case_hash in _graded(file, layout or Layout(), texts_required=False, whole=whole):
        source = source_hash(case.source) if source_hashes and case.source else None
        grades.append(keyed(row, Stub(case.row, case.id, case.task, source), level, case_hash))
    return not_empty(grades, file)


def _graded(
    file: str | Path, layout: Layout, texts_required: bool, whole: bool
) -> Iterator[tuple[Row, Case, RiskLevel, str | None]]:
    """Each graded row, with its case, its level, and the hash of its texts if it has both."""
    texts = relaxed(case_columns(layout), texts_required)
    columns = [*texts, _LEVEL.called(layout.label_column), _ASSESSMENT, *KEYS]
    for number, row in enumerate(read_rows(file, columns, layout.encoding, layout.sheet), 1):
        if is_whole(row, whole) and (grade := row.cells.get("level", "").strip().lower()) not in UNLABELLED:
            if not (level := _GRADE.fullmatch(grade)):
                raise UsageError(f"{row.place}: the risk level is not 1, 2, 3 or 4.")
            case, has_text = case_of(row, number, layout), "source" in row.cells and "output" in row.cells
            yield row, case, RiskLevel(int(level[1])), case.case_hash if has_text else None


def read_second_file(
    read: Callable[[str | Path, Layout | None], list[F]], file: str | Path, layout: Layout | None
) -> list[F]:
    """Labels beside the file that `layout` describes: laid out like it, or else as the review page exports them."""
    try:
        return read(file, layout)
    except UsageError:
        with suppress(UsageError):
            exported = read(file, None)
            if all(label.stated_row and label.case_hash for label in exported):
                return exported
        raise


def is_whole(row: Row, required: bool) -> bool:
    """An evaluation reports the result of a broken row as unlabelled. Training would lose the row without a word."""
    if row.problem and required:
        raise UsageError(f"{row.place}: {row.problem}.")
    return not row.problem


def relaxed(columns: list[Column], required: bool) -> list[Column]:
    """Without `required`, only the columns that the user named must be there."""
    return [column if required or column.named else replace(column, required=False) for column in columns]


def keyed(row: Row, item: T, label: L, hash_of_texts: str | None) -> Labelled[T, L]:
    cell = row.cells.get
    review = None
    if (kind := cell("review", "").strip().lower()) or cell("audit_place"):
        review = Review(kind, whole_number(cell("audit_place", "")), whole_number(cell("audit_size", "")))
    return Labelled(
        item,
        label,
        hash_of_texts or cell("case_hash", "").strip() or None,
        whole_number(stated) if (stated := cell("row")) else None,
        bool(cell("task", "").strip()),
        review,
        cell("assessment"),
    )


def not_empty(labelled: list[Labelled[T, L]], file: str | Path) -> list[Labelled[T, L]]:
    if not labelled:
        raise UsageError(f"{file} has no labelled row.")
    return labelled
