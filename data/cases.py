"""Reads cases for validation."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

from data.columns import Column
from data.options import Layout
from data.table import SUFFIXES, Row, read_rows, read_text
from programs.errors import UsageError
from programs.records import Case, Reason, Result, Verdict
from programs.taxonomy import Task

SOURCE = Column("source", ("source", "input"), True, "the source text", "--source-column")
OUTPUT = Column("output", ("output",), True, "the AI's text", "--output-column")
REFERENCE = Column("output", ("reference", "reference_output"), False, "the reference output", "--output-column")
TASK = Column("task", ("task",), False, "the task", "--task-column")
ID = Column("id", ("id",), False, "the id", "--id-column")

_TABLES = set(SUFFIXES) - {".json"}  # One record in JSON can be a source.
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:VALUE|REF|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)")

T = TypeVar("T")


class Stream(Generic[T]):
    """Reads its file anew on each pass, so that no pass holds the file in memory."""

    def __init__(self, path: Path, read: Callable[[], Iterator[T]], layout: Layout | None = None) -> None:
        self.path, self._read, self.layout = path, read, layout

    def __iter__(self) -> Iterator[T]:
        return self._read()


def read_cases(file: str | Path, layout: Layout | None = None) -> Stream[Case]:
    """The cases of a CSV, TSV, JSONL, JSON, Parquet or xlsx file. A broken row is a case with a `problem`."""
    return _read(file, layout or Layout(), OUTPUT)


def read_sources(file: str | Path, layout: Layout | None = None) -> Stream[Case]:
    """Sources to write outputs for. A case's `output` is the file's faithful reference, or empty."""
    return _read(file, layout or Layout(), REFERENCE)


def _read(file: str | Path, layout: Layout, output: Column) -> Stream[Case]:
    columns = case_columns(layout, output) + kept_columns(layout, Verdict)

    def read() -> Iterator[Case]:
        for number, row in enumerate(read_rows(file, columns, layout.encoding, layout.sheet), 1):
            yield case_of(row, number, layout)

    return Stream(Path(file), read, layout)


def read_pair(source: Path, output: Path, layout: Layout | None = None) -> list[Case]:
    """The one case that two text files make."""
    if {source.suffix.lower(), output.suffix.lower()} <= _TABLES:
        raise UsageError(
            f"Two files are one case, a source and its output, but {source} and {output} look like files of cases. "
            "Validate each on its own, or rename them to .txt."
        )
    layout = layout or Layout()
    texts = {"source": read_text(source, layout.encoding), "output": read_text(output, layout.encoding)}
    return [case_of(Row(str(output), texts | {"id": output.name}), 1, layout)]


def case_columns(layout: Layout, output: Column = OUTPUT) -> list[Column]:
    return [
        SOURCE.called(layout.source_column),
        output.called(layout.output_column),
        TASK.called(layout.task_column),
        ID.called(layout.id_column),
    ]


def kept_columns(layout: Layout, result: type[Result]) -> list[Column]:
    result.check_kept(name for name in layout.keep if name not in ("id", "task"))
    names = [name for name in layout.keep if name not in result.model_fields]
    return [Column(f"keep:{name}", (name,), True, "a value to keep", "--keep") for name in names]


def item_fields(row: Row, number: int, layout: Layout, result: type[Result]) -> dict[str, Any]:
    """What every kind of item takes from its row."""
    problem = row.problem
    # Excel takes a text that starts with - or = for a formula, and saves #NAME? in its place.
    if any(_SPREADSHEET_ERROR.fullmatch(row.cells.get(role, "")) for role in ("source", "output", "text")):
        problem = "a spreadsheet's error value stands in place of a text"
    return {
        "row": number,
        "id": row.cells.get("id") or None,
        "kept": {name: row.cells.get(f"keep:{name}", "") for name in layout.keep if name not in result.model_fields},
        "problem": Reason(code="bad_row", message=f"{row.place}: {problem}.") if problem else None,
    }


def case_of(row: Row, number: int, layout: Layout) -> Case:
    fields = item_fields(row, number, layout, Verdict)
    task = Task(layout.task or Task.GENERAL)
    try:
        task = Task(row.cells.get("task", "").strip() or task)
    except UsageError as error:
        fields["problem"] = fields["problem"] or Reason(code="unknown_task", message=f"{row.place}: {error}")
    return Case(
        source=row.cells.get("source", ""),
        output=row.cells.get("output", ""),
        task=task,
        instruction=layout.instruction or None,
        **fields,
    )
