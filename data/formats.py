"""Streams the rows of each file format. What the columns mean is the business of `data.table`."""

import csv
import json
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from programs.errors import UsageError
from programs.records import MAX_CHARACTERS

MAX_ROW = 10 * MAX_CHARACTERS
"""The most that is read of a row or a text file, so that a file without line ends cannot exhaust memory."""

Cells = Iterator[tuple[str, list[str]]]
"""Each row of a grid, after its place in the file."""
Objects = Iterator[tuple[str, Any]]
"""Each value of a file of records, after its place. Anything but a dict is a broken row."""


class TooLarge(UsageError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place} has over {MAX_ROW:,} characters. A text may have {MAX_CHARACTERS:,}: "
            "split it, and give each case a row of its own."
        )


class BrokenQuote(UsageError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place}: a quotation mark opens a cell and does not close it, at least not within {MAX_ROW:,} "
            'characters. Put the whole cell in quotes, and write each " inside it as "".'
        )


def as_text(value: Any) -> str:
    """A typed cell, as it would stand in a text table."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else ""
    return str(value)


def decoded(text: str, first: int | None = None) -> str:
    """Refuses text with a NUL, or one in its `first` characters: UTF-16 without a mark passes for UTF-8 with NULs."""
    if "\0" in text[:first]:
        raise UnicodeError
    return text


def lines(path: Path, codec: str) -> Iterator[str]:
    with path.open(encoding=codec, newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_ROW + 1), ""), 1):
            if len(line) > MAX_ROW:
                raise TooLarge(f"{path}, line {number}")
            yield decoded(line, first=2)  # Exports do leave a stray NUL inside a cell.


def delimited(path: Path, codec: str, delimiter: str, spaced: bool = False) -> Cells:
    csv.field_size_limit(MAX_ROW)
    # Strict, because an unclosed quote would otherwise swallow the rows after it without a word.
    reader = csv.reader(lines(path, codec), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    line = 1
    try:
        for cells in reader:
            yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error:
        raise BrokenQuote(f"{path}, line {line}") from None


def json_lines(path: Path, codec: str) -> Objects:
    for number, line in enumerate(lines(path, codec), 1):
        # Files that were joined end to end keep each one's byte-order mark.
        if (line := line.removeprefix("\ufeff")).strip():
            try:
                yield f"line {number}", json.loads(line)
            except (ValueError, RecursionError):
                yield f"line {number}", None


@contextmanager
def sheets(path: Path) -> Iterator[dict[str, Any]]:
    """A workbook's sheets by name, for `sheet_rows`."""
    import openpyxl

    with path.open("rb") as file:
        archive = zipfile.ZipFile(file)
        for part in archive.infolist():
            if part.file_size > MAX_ROW and part.filename.endswith(".xml"):
                # The size alone does not tell one huge cell from many rows, but a stretch without a tag does.
                stretches = iter(partial(archive.open(part).read, MAX_ROW), b"")
                if any(b"<" not in stretch and len(stretch) == MAX_ROW for stretch in stretches):
                    raise TooLarge(f"A cell of {path}")
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        yield {sheet.title: sheet for sheet in book.worksheets}


def sheet_rows(sheet: Any) -> Cells:
    sheet.reset_dimensions()  # Exporters state a size that is too small, and Excel one of a million rows.
    for number, row in enumerate(sheet.iter_rows(max_row=_end_of_values(sheet), values_only=True), 1):
        # One formatted cell in the last column pads its row to 16,384.
        texts, left = [], len(row) - row.count(None)
        for cell in row:
            if not left:
                break
            left -= cell is not None
            texts.append(_unescaped(as_text(cell)))
        yield f"row {number}", texts


def _end_of_values(sheet: Any) -> int | None:
    """A row below which no cell has a value. Excel saves each formatted empty row, and a million take long to parse."""
    end = None
    with sheet._get_source() as xml:
        for stretch in iter(partial(xml.read, 2**16), b""):
            if b"v>" in stretch or b"is>" in stretch:  # The tags of a value and of an inline string.
                end = None
            elif not end and (row := re.search(rb'<row r="(\d+)"', stretch)):
                end = int(row[1])
    return end


def _unescaped(text: str) -> str:
    """A workbook spells a carriage return `_x000D_`, and may spell an emoji as two such halves."""
    if "_x" not in text:
        return text
    from openpyxl.utils.escape import unescape

    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parquet(path: Path) -> Objects:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if any(group.total_byte_size > MAX_ROW * max(group.num_rows, 1) for group in groups):
            raise TooLarge(f"A row of {path}")
        # Small batches, since the stated sizes count a text that repeats only once.
        rows = (row for batch in file.iter_batches(32, use_threads=False) for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"row {number}", row
