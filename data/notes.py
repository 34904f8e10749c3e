"""Reads notes for correction, and question banks."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from data.cases import ID, Stream, item_fields, kept_columns
from data.columns import Column, plain
from data.numbering import read_numbered
from data.options import Layout
from data.table import Row, read_rows, read_text
from programs.correction.records import Correction, Note
from programs.errors import UsageError

if TYPE_CHECKING:
    from programs.correction.bank import QuestionBank, Retriever

TEXT = Column("text", ("note", "text"), True, "the note", "--note-column", unless="sentences")
SENTENCES = Column("sentences", ("sentences",), False, "the numbered sentences")
NOTE_ID = Column("id", ("id", "text_id", "note_id"), False, ID.holds, ID.option)

_LETTER = re.compile(r"\(?([A-Za-z0-9])[.)]?")
_BANK = (
    Column("question", ("question",), True, "the question"),
    Column("options", ("options", "choices"), False, "the options"),
    Column("answer", ("answer",), True, "the right answer"),
)


def read_notes(file: str | Path, layout: Layout | None = None) -> Stream[Note]:
    """The notes of a table, or the one note of a text file. A `Sentences` column's numbering is kept."""
    layout, path = layout or Layout(), Path(file)
    columns = note_columns(layout) + kept_columns(layout, Correction)

    if path.suffix.lower() in (".txt", ".md") and not (layout.note_column or layout.keep):
        if not (text := read_text(path, layout.encoding)).strip():
            raise UsageError(f"{path} is empty.")
        return Stream(path, [Note.of(text, row=1, id=path.name)].__iter__)

    def read() -> Iterator[Note]:
        for number, row in enumerate(read_rows(path, columns, layout.encoding, layout.sheet), 1):
            yield note_of(row, number, layout)

    return Stream(path, read, layout)


def note_columns(layout: Layout) -> list[Column]:
    numbered = [] if layout.note_column else [SENTENCES]
    return [TEXT.called(layout.note_column), *numbered, NOTE_ID.called(layout.id_column)]


def note_of(row: Row, number: int, layout: Layout) -> Note:
    text, numbered = row.cells.get("text", ""), row.cells.get("sentences", "")
    if not (sentences := read_numbered(numbered, text)):
        return Note.of(text or numbered, **item_fields(row, number, layout, Correction))
    joined = " ".join(sentences.values())
    if not row.problem and joined != text and len(plain(joined)) < len(plain(text)):
        row = replace(row, problem="its numbered sentences lack part of its text; --note-column reads the text instead")
    return Note(sentences=sentences, **item_fields(row, number, layout, Correction))


def read_bank(file: str | Path, retriever: "Retriever" = "tfidf", encoding: str | None = None) -> "QuestionBank":
    """A bank from a file with `question`, `answer` (its text or its option's letter) and, at best, `options`."""
    from programs.correction.bank import Question, QuestionBank

    questions = []
    for row in read_rows(file, _BANK, encoding):
        question, answer = row.cells.get("question", "").strip(), row.cells.get("answer", "").strip()
        if row.problem or not (question and answer):
            raise UsageError(f"{row.place}: {row.problem or 'the question or its answer is missing'}.")
        options = _options(row)
        answer = _answer(row, answer, options)
        questions.append(Question(question=question, options=list(options.values()), answer=answer))
    return QuestionBank(questions, retriever)


def _answer(row: Row, answer: str, options: dict[str, str]) -> str:
    if answer in options.values():
        return answer
    if not (letter := _LETTER.fullmatch(answer)):
        return options.get(answer, answer)
    # Taken as the answer's text, a letter would make every note differ from its key.
    for key, option in options.items():
        if key.strip().upper() == letter[1].upper():
            return option
    raise UsageError(f"{row.place}: the answer is a letter or digit that names no option. Write the answer's text.")


def _options(row: Row) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        options = json.loads(row.cells.get("options") or "[]")
        if isinstance(options, list):
            options = {chr(ord("A") + place): option for place, option in enumerate(options)}
        if isinstance(options, dict) and not any(isinstance(option, list | dict) for option in options.values()):
            return {letter: str(option) for letter, option in options.items() if option is not None}
    raise UsageError(f"{row.place}: the options are not a JSON list or object of texts.")
