"""Finds the inputs that overlap an evaluation set."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from data.columns import Column
from data.splits import twins
from data.table import read_rows
from programs.errors import UsageError

_NAMES = "source", "input", "note", "text", "sentences", "dialogue", "transcript", "incorrect_note", "correct_note"


def overlapping(texts: Sequence[str], files: Sequence[Path], column: str | None = None) -> list[bool]:
    """For each text, whether a file holds it, a near copy of it, a longer text around it, or an excerpt of it."""
    groups = twins([*texts, *(text for file in files for text in _sources(Path(file), column))])
    held_out = set(groups[len(texts) :])
    return [group in held_out for group in groups[: len(texts)]]


def _sources(file: Path, column: str | None) -> Iterator[str]:
    first, *others = names = [column] if column else list(_NAMES)
    columns = [Column(first, (first,), True, "the sources to exclude", "--exclude-column", unless=" ".join(others))]
    for row in read_rows(file, columns + [Column(name, (name,)) for name in others]):
        # A row that cannot be read may be the very one that overlaps.
        if row.problem:
            raise UsageError(f"{row.place}: {row.problem}.")
        yield from filter(str.strip, (row.cells.get(name, "") for name in names))
