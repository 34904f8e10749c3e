"""Streams the rows of a .json file, wherever in it they stand."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ijson

from data.columns import Column, fits, match
from data.formats import MAX_ROW, Objects, TooLarge, decoded
from programs.errors import UsageError

_TOP = ""
"""ijson's prefix for a value at the top of the file."""
_BUFFER = 2**18


def json_rows(path: Path, codec: str, columns: Sequence[Column]) -> Objects:
    """The items of a top-level list or of an object's list that has the columns, or else the top-level objects."""
    number = 0
    try:
        prefix = _rows_prefix(path, codec, columns)
        for number, value in enumerate(ijson.items(_events(path, codec, prefix), prefix), 1):
            if prefix == _TOP and number == 1 and _by_column(value):
                raise UsageError(
                    f"{path} seems to hold a table by column or by index. Save it as a list of objects, one for each "
                    'row: in pandas, to_json(orient="records").'
                )
            yield f"item {number}", value
    except ijson.JSONError:
        raise UsageError(
            f"{path}, item {number + 1} or later: this is not valid JSON (which has no NaN), or the file is cut short."
        ) from None


def _events(path: Path, codec: str, rows: str | None = None) -> Iterator[tuple[str, str, Any]]:
    """The parser's events. It stops at a value, or at a row with the prefix `rows`, that is over the limit."""
    size = 0
    with path.open(encoding=codec) as file:

        def read(count: int) -> bytes:
            nonlocal size
            if size > MAX_ROW + _BUFFER:
                raise TooLarge(f"A row of {path}")
            size += len(text := file.read(count))
            return decoded(text).encode()  # ijson reads UTF-8 only.

        in_row = False
        for event in ijson.parse(SimpleNamespace(read=read), _BUFFER, multiple_values=True, use_float=True):
            if event[0] == rows:
                in_row = event[1] in ("start_map", "map_key", "start_array")
            if not in_row:
                size = 0
            yield event


def _rows_prefix(path: Path, codec: str, columns: Sequence[Column]) -> str:
    keys = _outline(path, codec)
    found = {prefix: match(list(names), columns, str(path)) for prefix, names in keys.items()}
    fitting = [prefix for prefix in found if fits(found[prefix], columns)]
    if _TOP in fitting and any(len(found[prefix]) > len(found[_TOP]) for prefix in fitting):
        fitting.remove(_TOP)  # Its `source` or `note` is about the export.
    if len(fitting) > 1:  # Their keys stay out of the message: they may be patients' names or numbers.
        raise UsageError(f"{path} has rows in {len(fitting)} places. Save the rows to read as one list.")
    return max(fitting or list(found)[::-1], key=lambda prefix: len(found[prefix]))


def _outline(path: Path, codec: str) -> dict[str, dict[str, None]]:
    """The keys of the file's first object and of the objects in each of its lists, by their prefix."""
    keys: dict[str, dict[str, None]] = {_TOP: {}}
    items = None
    for prefix, event, value in _events(path, codec):
        if event == "map_key" and prefix in (_TOP, items):
            keys.setdefault(prefix, {})[value] = None
            items = items if prefix else f"{value}.item"
        elif prefix == _TOP and event != "start_map":
            return {"item": {}} if event == "start_array" else keys
    return keys


def _by_column(value: Any) -> bool:
    """Whether an object's values all have one shape, as a table's columns do. As a row it would be one absurd case."""
    if not isinstance(value, dict) or not all(cells and isinstance(cells, dict | list) for cells in value.values()):
        return False
    return len({tuple(cells) if isinstance(cells, dict) else len(cells) for cells in value.values()}) == 1
