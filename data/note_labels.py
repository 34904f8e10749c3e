"""Reads the truth about notes: their flags, wrong sentences and corrections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pydantic

from data.columns import Column
from data.labels import KEYS, UNLABELLED, Labelled, is_whole, keyed, not_empty, relaxed
from data.notes import note_columns, note_of
from data.options import Layout
from data.table import Row, read_rows, whole_number
from programs.correction.records import NO_SENTENCE, Note
from programs.errors import UsageError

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


def read_labelled_notes(
    file: str | Path, layout: Layout | None = None, texts_required: bool = True
) -> list[Labelled[Note, Truth]]:
    """The notes of a MEDEC file, or of a file of faulty and corrected pairs, each of which gives two."""
    layout = layout or Layout()
    texts = [replace(column, unless=f"{column.unless} faulty by_number") for column in note_columns(layout)]
    columns = [*relaxed(texts, texts_required), *_NOTE_TRUTH, *KEYS]
    labelled: list[Labelled[Note, Truth]] = []
    for number, row in enumerate(read_rows(file, columns, layout.encoding, layout.sheet), 1):
        if not is_whole(row, texts_required):
            continue
        if "faulty" in row.cells:
            labelled.extend(_twins(row, len(labelled)))
        elif (flag := row.cells.get("flag", "").strip().lower()) not in UNLABELLED:
            note = _note(row, number, layout)
            has_text = not row.cells.keys().isdisjoint(["text", "sentences", "by_number"])
            labelled.append(keyed(row, note, _truth(row, note, flag), note.case_hash if has_text else None))
    return not_empty(labelled, file)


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
