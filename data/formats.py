"""Streams the rows of each file format. What the columns mean is the business of `data.table`."""

import csv
import json
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from programs.errors import UsageError
from programs.records import MAX_CHARACTERS

MAX_ROW = 10 * MAX_CHARACTERS
"""The most that is read of a line, a cell or a text file, so that a file without line ends cannot exhaust memory."""

Cells = Iterator[tuple[str, list[Any]]]
"""Each row of a grid, after its place in the file."""
Objects = Iterator[tuple[str, Any]]
"""Each value of a file of records, after its place. Anything but a dict is a broken row."""


class TooLarge(UsageError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place} has over {MAX_ROW:,} characters. A text may have {MAX_CHARACTERS:,}: "
            "split it, and give each case a row of its own."
        )


def delimited(path: Path, encoding: str, delimiter: str, spaced: bool = False) -> Cells:
    csv.field_size_limit(MAX_ROW)
    with path.open(encoding=encoding, newline="") as file:
        # Strict, because an unclosed quote would otherwise swallow the rows after it without a word.
        reader = csv.reader(_lines(path, file), delimiter=delimiter, strict=True, skipinitialspace=spaced)
        line = 1
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error:
            raise UsageError(
                f"{path}, line {line}: a quotation mark opens a cell and does not close it, at least not within "
                f"{MAX_ROW:,} characters. "
                'Put the whole cell in quotes, and write each " inside it as "".'
            ) from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_ROW + 1), ""), 1):
        if len(line) > MAX_ROW:
            raise TooLarge(f"{path}, line {number}")
        yield line


def sheet_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return [sheet.title for sheet in _workbook(file).worksheets]


def sheet(path: Path, name: str) -> Cells:
    from openpyxl.utils.escape import unescape

    with path.open("rb") as file:
        cells = _workbook(file)[name]
        cells.reset_dimensions()  # Some exporters state a size that is too small.
        for number, row in enumerate(cells.iter_rows(values_only=True), 1):
            yield f"row {number}", [unescape(cell) if isinstance(cell, str) else cell for cell in row]


def _workbook(file: Any) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
        return openpyxl.load_workbook(file, read_only=True, data_only=True)


def json_lines(path: Path, encoding: str) -> Objects:
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(_lines(path, file), 1):
            # Files that were joined end to end keep each one's byte-order mark.
            if (line := line.removeprefix("\ufeff")).strip():
                try:
                    yield f"line {number}", json.loads(line)
                except (ValueError, RecursionError):
                    yield f"line {number}", None


def json_values(path: Path, encoding: str) -> Objects:
    """The items of a top-level list or of an object's one list of objects, or the top-level objects themselves."""
    import ijson

    number = 0
    try:
        with path.open(encoding=encoding) as file:
            prefix = _records_prefix(ijson.parse(_as_bytes(file), multiple_values=True))
        with path.open(encoding=encoding) as file:
            values = ijson.items(_as_bytes(file), prefix, multiple_values=True, use_float=True)
            for number, value in enumerate(values, 1):
                yield f"item {number}", value
    except ijson.JSONError:
        raise UsageError(f"{path}, item {number + 1}: this is not valid JSON, or the file is cut short.") from None


def _as_bytes(file: TextIO) -> Any:
    """ijson reads UTF-8 only."""
    return SimpleNamespace(read=lambda size: file.read(size).encode())


def _records_prefix(events: Iterator[tuple[str, str, Any]]) -> str:
    for prefix, event, _ in events:
        if (prefix, event) == ("", "start_array"):
            return "item"
        if event == "start_map" and prefix.count(".") == 1 and prefix.endswith(".item"):
            return prefix
        if (prefix, event) == ("", "end_map"):
            break
    return ""


def parquet(path: Path) -> Objects:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        rows = (row for batch in file.iter_batches(batch_size=256) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"row {number}", row
