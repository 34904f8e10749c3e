"""The one file reader: any supported file in, the wanted cells of each row out, as text."""

import codecs
import functools
import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from data import bench, formats
from data.columns import Column, absent, match, no_such_column
from programs.errors import UsageError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_ROWS_ABOVE_HEADER = 20
_EXCEL_CELL_LIMIT = 32_767
_NAME_THE_ENCODING = (
    "Name its encoding with --encoding: cp1252 for Excel's plain CSV on Windows, utf-16 for its Unicode text."
)
_SPILLS = "it has more cells than the header; a text that holds the delimiter needs quotes"
_SAVE_AS_UTF_8 = "--encoding does not apply to this file: save it as UTF-8, which Excel calls CSV UTF-8."


@dataclass(frozen=True)
class Row:
    place: str
    """The file and the line, for messages."""
    cells: dict[str, str] = field(default_factory=dict)
    """By role. An empty or null cell is "", and a column that the row lacks is absent."""
    problem: str | None = None
    """Why the cells cannot be trusted."""


@contextmanager
def reading(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Gives the codec to read with, and turns a failure to read into a message that quotes none of the file.

    `encoding` is None for a file that `--encoding` does not describe, which is always UTF-8.
    """
    try:
        codec = codecs.lookup(encoding or "utf-8").name
        "a".encode(codec)  # Some codecs, such as hex, are not for text.
    except (LookupError, UnicodeError):
        raise UsageError(f"There is no encoding called {encoding}. Try utf-8, cp1252 or utf-16.") from None
    try:
        yield "utf-8-sig" if codec == "utf-8" else codec
    except UnicodeError:
        way_out = _NAME_THE_ENCODING if encoding else _SAVE_AS_UTF_8
        raise UsageError(f"{path} is not {encoding or 'utf-8'} text. {way_out}") from None
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or 'the file is damaged'}.") from None
    except (zipfile.BadZipFile, zlib.error, ParseError, EOFError, LookupError, RuntimeError, TypeError, ValueError):
        raise UsageError(f"{path} is damaged, locked with a password, or not a {path.suffix} file.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole text file, with its line ends as they are."""
    with reading(path, encoding) as codec, path.open(encoding=codec, newline="") as file:
        if len(text := file.read(formats.MAX_ROW + 1)) > formats.MAX_ROW:
            raise formats.TooLarge(str(path))
        return text


def read_rows(
    file: str | Path, columns: Sequence[Column], encoding: str | None = None, sheet: str | None = None
) -> Iterator[Row]:
    """Streams a file's rows. Blank rows and a title above the header are passed over; a file with no row is refused."""
    path, count = Path(file), 0
    with reading(path, encoding) as codec:
        for row in _rows(path, columns, codec, sheet):
            count += 1
            yield row
    if not count:
        raise UsageError(f"{path} has no rows.")


def _rows(path: Path, columns: Sequence[Column], codec: str, sheet: str | None) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if path.as_posix() == bench.HUB_NAME and not path.is_file():
        return _records(path, bench.rows, columns)
    if not path.stat().st_size and path.is_file():
        return iter(())
    if suffix in (".csv", ".tsv", ".txt"):
        return _grid(path, *delimited_grid(path, columns, codec), columns)
    if suffix == ".xlsx":
        return _workbook(path, columns, sheet)
    if suffix in (".jsonl", ".ndjson"):
        return _records(path, lambda: formats.json_lines(path, codec), columns)
    if suffix == ".json":
        return _records(path, lambda: formats.json_values(path, codec), columns)
    if suffix == ".parquet":
        return _records(path, lambda: formats.parquet(path), columns)
    raise UsageError(f"Cannot tell the format of {path}. Its name must end in one of {', '.join(SUFFIXES)}.")


@dataclass(frozen=True)
class Header:
    index: int
    names: list[str]
    places: dict[str, int]

    def body(self, grid: formats.Cells) -> Iterator[tuple[str, list[str], str | None]]:
        """The place, the cells and the problem, if any, of each row below the header that is not blank."""
        width = max((place + 1 for place, name in enumerate(self.names) if name.strip()), default=0)
        for place, values in islice(grid, self.index + 1, None):
            texts = [_text(value) for value in values]
            # Files that were joined end to end repeat their header, and their byte-order mark.
            if any(map(str.strip, texts)) and self.names not in (texts, [texts[0].strip('\ufeff"'), *texts[1:]]):
                yield place, texts, _SPILLS if any(map(str.strip, texts[width:])) else None


def _best_header(path: Path, grid: formats.Cells, columns: Sequence[Column]) -> Header:
    """Of a grid's first rows, the one that names the most columns."""
    headers = [Header(0, [], {})]
    top: list[list[Any]] = []
    try:
        for _, cells in islice(grid, _ROWS_ABOVE_HEADER + 1):
            top.append(cells)
    except formats.TooLarge:
        raise
    except UsageError:
        pass  # Under the wrong delimiter, quotes seem broken.
    for index, cells in enumerate(top):
        names = [_text(cell) for cell in cells]
        headers.append(Header(index, names, match(names, columns, str(path))))
        if headers[-1].places and not absent(headers[-1].places, columns) and len(headers[-1].places) > 1:
            break
    return max(headers, key=_merit)


def _merit(header: Header) -> tuple[int, int]:
    return len(header.places), sum(0 < len(name.strip()) <= 40 for name in header.names)


def delimited_grid(path: Path, columns: Sequence[Column], codec: str) -> tuple[formats.Cells, Header]:
    """The rows of a text table and its header, under the delimiter that finds the most columns."""
    marks = "\t,;|" if path.suffix.lower() != ".csv" else ",;\t|"
    headers = {mark: _best_header(path, formats.delimited(path, codec, mark), columns) for mark in marks}
    mark = max(headers, key=lambda mark: _merit(headers[mark]))
    header = headers[mark]
    spaced = len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:])
    return formats.delimited(path, codec, mark, spaced), header


def _workbook(path: Path, columns: Sequence[Column], sheet: str | None) -> Iterator[Row]:
    names = formats.sheet_names(path)
    if sheet and sheet not in names:
        raise UsageError(f"{path} has no sheet called {sheet}. Found: {', '.join(names)}.")
    headers = {name: _best_header(path, formats.sheet(path, name), columns) for name in ([sheet] if sheet else names)}
    fitting = [name for name, header in headers.items() if header.places and not absent(header.places, columns)]
    if len(fitting) > 1:
        raise UsageError(
            f"{path} has rows on several sheets: {', '.join(fitting)}. Choose one with --sheet NAME, or save it alone."
        )
    name = max(fitting or headers, key=lambda name: _merit(headers[name]))
    for row in _grid(path, formats.sheet(path, name), headers[name], columns):
        full = any(len(cell) == _EXCEL_CELL_LIMIT for cell in row.cells.values())
        yield Row(row.place, row.cells, "a cell is at Excel's size limit, so its end is probably lost") if full else row


def _grid(path: Path, grid: formats.Cells, header: Header, columns: Sequence[Column]) -> Iterator[Row]:
    if missing := absent(header.places, columns):
        raise no_such_column(str(path), missing[0], header.names)
    for place, texts, problem in header.body(grid):
        cells = {role: texts[at] if at < len(texts) else "" for role, at in header.places.items()}
        yield Row(f"{path.name}, {place}", cells, problem)


def _records(path: Path, objects: Callable[[], formats.Objects], columns: Sequence[Column]) -> Iterator[Row]:
    @functools.lru_cache(maxsize=64)
    def keys_by_role(keys: tuple[str, ...]) -> dict[str, str]:
        return {role: keys[at] for role, at in match(keys, columns, str(path)).items()}

    # A key that some records lack makes those rows bad; one that all lack makes the file bad.
    seen: dict[str, None] = {}
    place = None
    for place, record in objects():  # noqa: B007
        seen |= dict.fromkeys(record) if isinstance(record, dict) else {}
        if seen and not absent(keys_by_role(tuple(seen)), columns):
            break
    else:
        if seen:
            raise no_such_column(str(path), absent(keys_by_role(tuple(seen)), columns)[0], seen)
        if place:
            raise UsageError(f"{path}, up to {place}: there is no JSON object. A .jsonl file has one on each line.")

    for place, record in objects():
        if not isinstance(record, dict):
            yield Row(f"{path.name}, {place}", problem="it is not a JSON object")
        elif any(value not in (None, "") for value in record.values()):
            cells = {role: _text(record[key]) for role, key in keys_by_role(tuple(record)).items()}
            yield _encodable(Row(f"{path.name}, {place}", cells))


def _encodable(row: Row) -> Row:
    """JSON can spell half of a surrogate pair, which no model or output file takes."""
    cells = {
        role: text if text.isascii() else text.encode(errors="replace").decode() for role, text in row.cells.items()
    }
    return row if cells == row.cells else Row(row.place, cells, "it holds a broken Unicode escape")


def whole_number(cell: str) -> int | None:
    """A count or a place, also as spreadsheets and pandas save one: `7.0` or `7,00`. `7,000` is neither."""
    found = re.fullmatch(r"([0-9]{1,9})(?:[.,]0{1,2}|[.,]0{4,})?", cell.strip())
    return int(found[1]) if found else None


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else ""
    return str(value)
