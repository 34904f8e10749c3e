"""Results in the formats of other tools."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from data.results import Csv, Format, R, Write
from data.table import read_text
from programs.correction.records import Correction, Note
from programs.errors import UsageError
from programs.records import Case, Item, Reason, Verdict

_LINE = re.compile(r"(\S+)\s+([01])\s+(-?\d{1,9})\s+(?:\"(.*)\"|(.*))")


class Submission(Format):
    """The MEDIQA-CORR shared task's lines: `id flag sentence_id "correction"`, or `id 0 -1 NA`."""

    name = "mediqa"

    def check(self, items: Iterable[Item]) -> None:
        seen = set()
        for item in items:
            name = _name(item)
            if name in seen or len(name.split()) != 1:
                raise UsageError(f"A submission needs ids that are unique and have no spaces; see row {item.row}.")
            seen.add(name)

    def writer(self, file: TextIO) -> Write:
        def write(_: Item, result: Correction) -> None:
            if result.error_flag is not None:  # The format has no word for unchecked, and 0 would be a lie.
                fix = " ".join((result.corrected_sentence or "").split())
                ending = f'1 {result.sentence_id} "{fix}"' if result.error_flag else "0 -1 NA"
                file.write(f"{_name(result)} {ending}\n")

        return write

    def read(self, path: Path, kind: type[R], items: Iterable[Any] = ()) -> Iterator[Any]:
        lines: dict[str, re.Match[str]] = {}
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if found := _LINE.fullmatch(line.strip()):
                if lines.setdefault(found[1], found) is not found:
                    raise UsageError(f"{path}, line {number}: this id has a line already.")
            elif line.strip():
                raise UsageError(f'{path}, line {number}: expected id, flag, sentence number and "correction" or NA.')
        for place, note in enumerate(items, 1):
            found = lines.get(_name(note) if note.id or note.row else str(place))
            yield _correction(note, found).model_copy(update={"row": note.row or place, "id": note.id})


def _name(record: Item | Correction) -> str:
    return record.id or str(record.row)


def _correction(note: Note, line: re.Match[str] | None) -> Correction:
    if line is None:
        return note.unchecked(Reason(code="not_submitted", message="The submission has no line for it."), "submission")
    if line[2] == "0":
        return note.no_error("submission")
    return note.proposal(int(line[3]), line[5] if line[4] is None else line[4], "submission")


class MedvalCsv(Csv):
    """A results CSV with the input's texts and the three columns that MedVAL's authors write."""

    name = "medval"
    added = ("input", "output", "lm_reasoning", "lm_error_assessment", "lm_risk_grade")

    def cells(self, item: Any, result: Verdict) -> dict[str, Any]:
        checked = result.status == "checked"
        values = item.source, item.output, result.reasoning, _assessment(item, result) if checked else None
        return super().cells(item, result) | dict(zip(self.added, (*values, result.risk_level), strict=True))


def _assessment(case: Case, verdict: Verdict) -> str:
    lines = []
    for number, error in enumerate(verdict.errors, 1):
        quote = f'"{case.output[slice(*error.output_span)]}" ' if error.output_span else ""
        lines.append(
            f"Error {number}: {quote}({error.category.replace('_', ' ')}) {' '.join(error.explanation.split())}"
        )
    return "\n".join(lines) or "None"
