"""The one file reader: any supported file in, the wanted cells of each row out, as text."""

import codecs
import functools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError

from data import bench, formats
from data.columns import Column, MissingColumns, absent, fits, match
from data.header import Header, best_header, delimited_grid
from data.json_rows import json_rows
from programs.errors import UsageError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_EXCEL_CELL_LIMIT = 32_767
_CUT_BY_EXCEL = "a cell is at Excel's size limit, so its end is probably lost"
_NAME_THE_ENCODING = (
    "Name its encoding with --encoding: cp1252 for Excel's plain CSV on Windows, utf-16 for its Unicode text, "
    "utf-16-le for that without a byte-order mark."
)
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
    except MemoryError:
        raise UsageError(f"{path} has a row that is too large for this machine's memory. Split its text.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or 'the file is damaged'}.") from None
    except (zipfile.BadZipFile, zlib.error, ParseError, EOFError, LookupError, RuntimeError, TypeError, ValueError):
        raise UsageError(f"{path} is damaged, locked with a password, or not a {path.suffix} file.") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole text file, with its line ends as they are."""
    with reading(path, encoding) as codec, path.open(encoding=codec, newline="") as file:
        if len(text := file.read(formats.MAX_ROW + 1)) > formats.MAX_ROW:
            raise formats.TooLarge(str(path))
        return formats.decoded(text)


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


def has_columns(file: str | Path, columns: Sequence[Column], encoding: str | None, sheet: str | None = None) -> bool:
    """False only if the file is read and lacks a required one. Its other faults are left to the reader that follows."""
    try:
        next(read_rows(file, columns, encoding, sheet))
    except UsageError as error:
        return not isinstance(error, MissingColumns)
    return True


def _rows(path: Path, columns: Sequence[Column], codec: str, sheet: str | None) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if path.as_posix() == bench.HUB_NAME and not path.is_file():
        return _records(path, bench.rows, columns)
    if not path.is_file() and (path.exists() or str(path) == "-"):
        kind = "a folder" if path.is_dir() else "a pipe, which can be read only once"
        raise UsageError(f"{path} is {kind}. Save the rows as one file, and name that.")
    if not path.stat().st_size:
        return iter(())
    if suffix in (".csv", ".tsv", ".txt"):
        return _grid(path, *delimited_grid(path, columns, codec), columns)
    if suffix == ".xlsx":
        return _workbook(path, columns, sheet)
    if suffix in (".jsonl", ".ndjson"):
        return _records(path, lambda: formats.json_lines(path, codec), columns)
    if suffix == ".json":
        return _records(path, lambda: json_rows(path, codec, columns), columns)
    if suffix == ".parquet":
        return _records(path, lambda: formats.parquet(path), columns)
    if suffix in (".xls", ".xlsb", ".xlsm", ".ods", ".numbers"):
        raise UsageError(f"{path} is a kind of workbook that is not read. Open it and save it as .xlsx.")
    raise UsageError(f"Cannot tell the format of {path}. Its name must end in one of {', '.join(SUFFIXES)}.")


def _workbook(path: Path, columns: Sequence[Column], sheet: str | None) -> Iterator[Row]:
    with formats.sheets(path) as sheets:
        # No message lists the sheets, which may be named after patients.
        if sheet and sheet not in sheets:
            raise UsageError(f"{path} has no sheet called {sheet}. Write the name exactly as it stands on its tab.")
        names = [sheet] if sheet else list(sheets)
        headers = {name: best_header(path, formats.sheet_rows(sheets[name]), columns) for name in names}
        fitting = [name for name in names if fits(headers[name].places, columns)]
        if len(fitting) > 1:
            raise UsageError(f"{path} has rows on {len(fitting)} sheets. Choose with --sheet NAME, or save one alone.")
        name = max(fitting or names, key=lambda name: headers[name].merit)
        for row in _grid(path, formats.sheet_rows(sheets[name]), headers[name], columns):
            full = any(map(_fills_a_cell, row.cells.values()))
            yield Row(row.place, row.cells, _CUT_BY_EXCEL) if full else row


def _fills_a_cell(text: str) -> bool:
    """Excel counts an emoji as two characters, and some libraries that write workbooks count it as one."""
    return _EXCEL_CELL_LIMIT in (len(text), len(text.encode("utf-16-le")) // 2)


def _grid(path: Path, grid: formats.Cells, header: Header, columns: Sequence[Column]) -> Iterator[Row]:
    if absent(header.places, columns):
        raise MissingColumns.of(str(path), columns, header.places, header.names)
    name = path.name
    for place, texts, problem in header.body(grid):
        cells = {role: texts[at] if at < len(texts) else "" for role, at in header.places.items()}
        yield Row(f"{name}, {place}", cells, problem)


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
            raise MissingColumns.of(str(path), columns, keys_by_role(tuple(seen)), seen)
        if place:
            raise UsageError(f"{path}, up to {place}: there is no JSON object. A .jsonl file has one on each line.")

    for place, record in objects():
        if not isinstance(record, dict):
            yield Row(f"{path.name}, {place}", problem="it is not a JSON object")
        elif any(value not in (None, "") for value in record.values()):
            cells = {role: formats.as_text(record[key]) for role, key in keys_by_role(tuple(record)).items()}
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
