"""Reads the truth: risk levels for cases, and flags, sentences and corrections for notes."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import pydantic

from data.cases import case_columns, case_of
from data.columns import Column
from data.notes import note_columns, note_of
from data.options import Layout
from data.table import Row, read_rows, whole_number
from programs.correction.records import NO_SENTENCE, Note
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
_KEYS = [
    Column("row", ("row",), holds="the row"),
    Column("case_hash", ("case_hash",), holds="the hash"),
    Column("review", ("review",), holds="the kind of review"),
    Column("audit_place", ("audit_place",), holds="the place in the audit"),
    Column("audit_size", ("audit_size",), holds="the size of the audit"),
]
_NOTE_TRUTH = [
    Column("flag", ("error_flag",), True, "whether the note has an error", unless="faulty"),
    Column("sentence_id", ("error_sentence_id", "sentence_id"), holds="the wrong sentence's number"),
    Column("wrong", ("error_sentence",), holds="the wrong sentence"),
    Column("fix", ("corrected_sentence",), holds="the corrected sentence"),
    Column("faulty", ("incorrect_note",), holds="the faulty note"),
    Column("clean", ("correct_note",), holds="the corrected note"),
    Column("by_number", ("sentences_by_number",), holds="the sentences"),
]
_BY_NUMBER = pydantic.TypeAdapter(dict[int, str])
_GRADE = re.compile(r"(?:level\s*)?([1-4])(?:[.,]0+)?(?:\s*\(.*\))?")
_UNLABELLED = ("", "na", "n/a", "nan", "none", "null")


@dataclass(frozen=True)
class Truth:
    """What is wrong with a note, if anything."""

    sentence_id: int = NO_SENTENCE
    corrected_sentence: str | None = None
    sentence: str | None = None
    """The wrong sentence, where the file has it."""

    @property
    def error_flag(self) -> int:
        return int(self.sentence_id != NO_SENTENCE)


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
    return _not_empty([_keyed(row, case, level, case_hash) for row, case, level, case_hash in rows], file)


def read_grades(
    file: str | Path, layout: Layout | None = None, *, whole: bool = False, source_hashes: bool = False
) -> list[Grade]:
    """`read_labelled_cases` for scoring, which needs no text and holds none. With `whole`, a broken row is refused."""
    grades = []
    for row, case, level, case_hash in _graded(file, layout or Layout(), texts_required=False, whole=whole):
        source = source_hash(case.source) if source_hashes and case.source else None
        grades.append(_keyed(row, Stub(case.row, case.id, case.task, source), level, case_hash))
    return _not_empty(grades, file)


def _graded(
    file: str | Path, layout: Layout, texts_required: bool, whole: bool
) -> Iterator[tuple[Row, Case, RiskLevel, str | None]]:
    """Each graded row, with its case, its level, and the hash of its texts if it has both."""
    texts = _relaxed(case_columns(layout), texts_required)
    columns = [*texts, _LEVEL.called(layout.label_column), _ASSESSMENT, *_KEYS]
    for number, row in enumerate(read_rows(file, columns, layout.encoding, layout.sheet), 1):
        if _whole(row, whole) and (grade := row.cells.get("level", "").strip().lower()) not in _UNLABELLED:
            if not (level := _GRADE.fullmatch(grade)):
                raise UsageError(f"{row.place}: the risk level is not 1, 2, 3 or 4.")
            case, has_text = case_of(row, number, layout), "source" in row.cells and "output" in row.cells
            yield row, case, RiskLevel(int(level[1])), case.case_hash if has_text else None


def read_labelled_notes(
    file: str | Path, layout: Layout | None = None, texts_required: bool = True
) -> list[Labelled[Note, Truth]]:
    """The notes of a MEDEC file, or of a file of faulty and corrected pairs, each of which gives two."""
    layout = layout or Layout()
    texts = [replace(column, unless=f"{column.unless} faulty by_number") for column in note_columns(layout)]
    columns = [*_relaxed(texts, texts_required), *_NOTE_TRUTH, *_KEYS]
    labelled: list[Labelled[Note, Truth]] = []
    for number, row in enumerate(read_rows(file, columns, layout.encoding, layout.sheet), 1):
        if not _whole(row, texts_required):
            continue
        if "faulty" in row.cells:
            labelled.extend(_twins(row, len(labelled)))
        elif (flag := row.cells.get("flag", "").strip().lower()) not in _UNLABELLED:
            note = _note(row, number, layout)
            has_text = not row.cells.keys().isdisjoint(["text", "sentences", "by_number"])
            labelled.append(_keyed(row, note, _truth(row, note, flag), note.case_hash if has_text else None))
    return _not_empty(labelled, file)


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


def _note(row: Row, number: int, layout: Layout) -> Note:
    """The review page exports sentences as a JSON object, because splitting their text again could give others."""
    note = note_of(row, number, layout)
    if not (exported := row.cells.get("by_number")):
        return note
    try:
        sentences = dict(sorted(_BY_NUMBER.validate_json(exported).items()))
    except pydantic.ValidationError:
        raise UsageError(f"{row.place}: sentences_by_number is not a JSON object of numbered sentences.") from None
    # An export holds some of the notes, and a submission names one that has no id by its row in the input.
    return note.model_copy(update={"sentences": sentences, "row": whole_number(row.cells.get("row", "")) or number})


def _whole(row: Row, required: bool) -> bool:
    """An evaluation reports the result of a broken row as unlabelled. Training would lose the row without a word."""
    if row.problem and required:
        raise UsageError(f"{row.place}: {row.problem}.")
    return not row.problem


def _truth(row: Row, note: Note, flag: str) -> Truth:
    if re.fullmatch(r"0([.,]0+)?|false|no", flag):
        return Truth()
    if not re.fullmatch(r"1([.,]0+)?|true|yes", flag):
        raise UsageError(f"{row.place}: the error flag is not 0 or 1.")
    number = whole_number(row.cells.get("sentence_id", ""))
    wrong = row.cells.get("wrong", "").strip()
    holders = [place for place, sentence in note.sentences.items() if wrong and wrong in sentence]
    if not (fix := row.cells.get("fix", "").strip()) or (number is None and len(holders) != 1):
        raise UsageError(f"{row.place}: a note with an error needs its Error Sentence ID and its Corrected Sentence.")
    # The file's number counts the file's own sentences. Where the note was split here, it may name another.
    split_here = not (row.cells.get("sentences") or row.cells.get("by_number"))
    place = holders[0] if number is None or (split_here and len(holders) == 1) else number
    return Truth(place, fix, note.sentences.get(place, wrong or None))


def _twins(row: Row, before: int) -> Iterator[Labelled[Note, Truth]]:
    wrong, fix = row.cells.get("wrong", "").strip(), row.cells.get("fix", "").strip()
    head, found, tail = row.cells["faulty"].partition(wrong) if wrong else ("", "", "")
    if not (found and fix and row.cells.get("clean", "").strip()):
        raise UsageError(
            f"{row.place}: a pair needs correct_note, corrected_sentence, and error_sentence as in incorrect_note."
        )
    # The labelled sentence stays whole, however the splitter would have cut it.
    above, below = Note.of(head).sentences, Note.of(tail).sentences
    sentences = dict(enumerate([*above.values(), wrong, *below.values()]))
    faulty = Note(sentences=sentences, row=before + 1, id=row.cells.get("id") or None)
    clean = Note.of(row.cells["clean"], row=before + 2, id=faulty.id)
    yield Labelled(faulty, Truth(len(above), fix, wrong), faulty.case_hash)
    yield Labelled(clean, Truth(), clean.case_hash)


def _relaxed(columns: list[Column], required: bool) -> list[Column]:
    """Without `required`, only the columns that the user named must be there."""
    return [column if required or column.named else replace(column, required=False) for column in columns]


def _keyed(row: Row, item: T, label: L, hash_of_texts: str | None) -> Labelled[T, L]:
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


def _not_empty(labelled: list[Labelled[T, L]], file: str | Path) -> list[Labelled[T, L]]:
    if not labelled:
        raise UsageError(f"{file} has no labelled row.")
    return labelled
