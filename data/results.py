"""Writes results as JSONL or CSV, and reads both back to the same records."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO, TypeVar

import pydantic

from data import formats
from data.columns import Column, plain
from data.table import delimited_grid, reading
from programs.correction.records import Correction
from programs.errors import UsageError
from programs.records import Item, Result, Verdict, invalid_fields

R = TypeVar("R", bound=Result)
Write = Callable[[Item, Any], object]

# A spreadsheet runs a cell that starts with one of these. A leading apostrophe keeps it text, and is itself escaped
# so that reading can undo it.
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_JSON_FIELDS = ("errors", "reason", "repair")
_KEYS = [Column(name, (name,), True, name) for name in ("case_hash", "status", "decided_by")]


class Format:
    """A kind of results file."""

    name: str
    encoding = "utf-8"

    def check(self, items: Iterable[Item]) -> None:
        """Refuses, before any work is done, an input whose results this format cannot hold."""

    def writer(self, file: TextIO) -> Write:
        raise NotImplementedError

    def read(self, path: Path, kind: type[R], items: Iterable[Item] = ()) -> Iterator[R]:
        """The stored results. `items` are the input, for a format that leaves out what it can be rebuilt from."""
        with reading(path) as codec:
            for place, fields in self.records(path, codec, kind):
                try:
                    yield kind.model_validate(fields)
                except pydantic.ValidationError as error:
                    wrong = f": it has no valid {names}" if (names := invalid_fields(error)) else ""
                    raise UsageError(f"{path}, {place}: this is not a {kind.__name__.lower()} record{wrong}.") from None

    def records(self, path: Path, codec: str, kind: type[Result]) -> formats.Objects:
        raise NotImplementedError


class JsonLines(Format):
    name = "jsonl"

    def writer(self, file: TextIO) -> Write:
        # ASCII, so that no reader takes U+2028 in a quote for a line's end, and no terminal obeys a control code.
        return lambda _, result: file.write(json.dumps(result.model_dump(mode="json")) + "\n")

    def records(self, path: Path, codec: str, kind: type[Result]) -> formats.Objects:
        return formats.json_lines(path, codec)


class Csv(Format):
    name = "csv"
    encoding = "utf-8-sig"  # Excel garbles accents without the mark.

    def cells(self, item: Item, result: Any) -> dict[str, Any]:
        return result.model_dump(mode="json")

    def writer(self, file: TextIO) -> Write:
        rows = csv.writer(file)
        header: list[str] = []

        def write(item: Item, result: Any) -> None:
            cells = self.cells(item, result)
            if not header:
                header.extend(cells)
                rows.writerow(map(_cell, header))
            rows.writerow(_cell(cells[name]) for name in header)

        return write

    def records(self, path: Path, codec: str, kind: type[Result]) -> formats.Objects:
        grid, header = delimited_grid(path, _KEYS, codec)
        names = _field_names([name.removeprefix("'") for name in header.names], kind)
        readers = [(name, _cell_reader(name, kind)) for name in names]
        for place, cells, problem in header.body(grid):
            if problem:
                raise UsageError(f"{path}, {place}: {problem}.")
            yield place, {name: read(cell) for (name, read), cell in zip(readers, cells, strict=False) if name}


def _field_names(header: list[str], kind: type[Result]) -> list[str]:
    """A field under another spelling is that field, unless its own name stands there too."""
    lacking = {plain(name): name for name in kind.model_fields if name not in header}
    return [lacking.get(plain(name), name) for name in header]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("\t", "\r")) or value.lstrip().startswith(_FORMULA_STARTS) else value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _cell_reader(name: str, kind: type[Result]) -> Callable[[str], Any]:
    if name not in kind.model_fields:
        return _text_in
    read = _json_in if name in _JSON_FIELDS else _number_in if name == "p_unsafe" else _text_in
    return lambda cell: read(cell) if cell else None


def _text_in(cell: str) -> str:
    return cell.removeprefix("'")


def _number_in(cell: str) -> str:
    """A spreadsheet saves a number with the decimal mark of its user's country."""
    return cell.replace(",", ".")


def _json_in(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell  # The record then refuses the text, and says where.


def result_type_of(path: Path) -> type[Result]:
    """Whether a results file holds verdicts or corrections. Either may carry a column that is named as the other's."""
    with reading(path) as codec:
        for _, fields in format_of(path).records(path, codec, Result):
            names = set(map(plain, fields)) if isinstance(fields, dict) else set()
            return Correction if "errorflag" in names and not {"needsreview", "risklevel"} <= names else Verdict
    raise UsageError(f"{path} holds no results.")


def format_of(path: Path) -> Format:
    """The format that a results file's name asks for."""
    if chosen := {".jsonl": JsonLines(), ".csv": Csv()}.get(path.suffix.lower()):
        return chosen
    raise UsageError(f"The name of a results file ends in .jsonl or .csv, and {path.name} does not.")
