"""Looks up the public records that our files name by `data set:id`, since they hold none of their text."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from data.columns import Column
from data.table import read_rows

_FILES = [
    ("meqsum", "meqsum.csv", "File", "CHQ", None),
    ("mts-dialog", "Main-Dataset/MTS-Dialog-TrainingSet.csv", "ID", "dialogue", None),
    ("aci-bench", "clef_taskC_test3.csv", "encounter_id", "dialogue", "note"),
    ("aci-bench", "clinicalnlp_taskC_test2.csv", "encounter_id", "dialogue", "note"),
    ("primock57", "primock57.jsonl", "id", "transcript", "note"),
]
"""The data set's folder, a file in it, and the columns of the id, the source and the note."""

Change = tuple[int, int, str]
"""What stands in place of `[start, end)`."""


class PublicRecord(NamedTuple):
    source: str
    note: str


def public_records(data: Path) -> dict[str, PublicRecord]:
    records = {}
    for name, file, *headers in _FILES:
        named = dict(zip(("id", "source", "note"), headers, strict=True))
        columns = [Column(field, (header.lower(),), True) for field, header in named.items() if header]
        for row in read_rows(data / name / file, columns):
            records[f"{name}:{row.cells['id']}"] = PublicRecord(row.cells["source"], row.cells.get("note", ""))
    return records


def changes(before: str, after: str) -> list[Change]:
    """The words that differ."""
    old, new = before.split(" "), after.split(" ")
    starts = [len(" ".join([*old[:at], ""])) for at in range(len(old) + 1)]
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [
        (starts[first], starts[last], "".join(f"{word} " for word in new[start:end]))
        for kind, first, last, start, end in opcodes
        if kind != "equal"
    ]


def changed(text: str, made: Sequence[Change]) -> str:
    text += " "  # Every word is followed by a space, the last one too.
    for start, end, words in reversed(made):
        text = text[:start] + words + text[end:]
    return text[:-1]
