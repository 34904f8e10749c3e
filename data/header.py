"""Finds a grid's header, under a title or not, and the delimiter that a text table was saved with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from data import formats
from data.columns import Column, fits, match
from programs.errors import UsageError

_ROWS_ABOVE_HEADER = 20
_SPILLS = "it has more cells than the header; a text that holds the delimiter needs quotes"


@dataclass(frozen=True)
class Header:
    index: int
    names: list[str]
    places: dict[str, int]

    @property
    def width(self) -> int:
        return max((place + 1 for place, name in enumerate(self.names) if name.strip()), default=0)

    @property
    def merit(self) -> tuple[int, int]:
        """A title is narrower than the header. Where no column is known, the most short names make the best message."""
        return len(self.places), self.width if self.places else sum(0 < len(name.strip()) <= 40 for name in self.names)

    def body(self, grid: formats.Cells) -> Iterator[tuple[str, list[str], str | None]]:
        """The place, the cells and the problem, if any, of each row below the header that is not blank."""
        width = self.width
        for place, texts in islice(grid, self.index + 1, None):
            # Files that were joined end to end repeat their header, and their byte-order mark.
            if any(map(str.strip, texts)) and self.names not in (texts, [texts[0].strip('\ufeff"'), *texts[1:]]):
                yield place, texts, _SPILLS if any(map(str.strip, texts[width:])) else None


def best_header(path: Path, grid: formats.Cells, columns: Sequence[Column]) -> Header:
    """Of a grid's first rows, the one that names the most columns."""
    best = Header(0, [], {})
    with suppress(formats.BrokenQuote):  # Under the wrong delimiter, quotes seem broken.
        for index, (_, names) in enumerate(islice(grid, _ROWS_ABOVE_HEADER + 1)):
            try:
                header = Header(index, names, match(names, columns, str(path)))
            except UsageError:
                # Below a header, two cells that read like one column's names are only cells.
                if fits(best.places, columns) and best.width >= Header(index, names, {}).width:
                    continue
                raise
            best = max(best, header, key=lambda header: header.merit)
    return best


def delimited_grid(path: Path, columns: Sequence[Column], codec: str) -> tuple[formats.Cells, Header]:
    """The rows of a text table and its header, under the delimiter that finds the most columns."""
    stated = re.fullmatch(r'"?sep=([,;\t|])"?\s*', next(formats.lines(path, codec), ""))  # As Excel reads it.
    marks = stated[1] if stated else ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"
    headers = {mark: best_header(path, formats.delimited(path, codec, mark), columns) for mark in marks}
    mark = max(headers, key=lambda mark: headers[mark].merit)
    header = headers[mark]
    spaced = len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:])
    return formats.delimited(path, codec, mark, spaced), header
