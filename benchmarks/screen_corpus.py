"""Turns the teaching corpus in corpus/ into files for `finetune.filter`, and synthesized files into the corpus.

    python -m benchmarks.screen_corpus rebuild DATA FOLDER
    python -m benchmarks.screen_corpus store DATA synthesized.jsonl corpus/NAME.jsonl

DATA holds the folders meqsum, mts-dialog, aci-bench and primock57.
"""

from pathlib import Path
from typing import Any

import click

from benchmarks.lines import read_lines, write_lines
from benchmarks.public_records import PublicRecord, changed, changes, public_records
from finetune.synthesis.records import Pair
from programs.records import source_hash

CORPUS = Path(__file__).parents[1] / "corpus"
_HELD_OUT = 12
"""One source in so many."""
_RUNS = "first", "second", "third"
_RUN_OF_ROUND = {"1": 0, "2": 0, "3": 1, "4": 2}
_REPEATED = 3
"""A later run also has one in so many of the earlier pairs, lest they be forgotten."""
_ROLES = "clean", "perturbed"
_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(dir_okay=False, path_type=Path)


def without_public_text(pair: Pair, records: dict[str, PublicRecord]) -> dict[str, Any]:
    row = pair.model_dump(mode="json", exclude_defaults=True, exclude={"row"})
    if record := records.get(pair.id or ""):
        row["source_hash"] = source_hash(row.pop("source"))
        if row["clean"]["made_by"] == "reference":
            for role in _ROLES:
                row[role]["changes"] = changes(record.note, row[role].pop("output"))
    return row


def with_public_text(row: dict[str, Any], records: dict[str, PublicRecord]) -> Pair:
    if "source" not in row:
        record = records.get(row["id"])
        if not record or source_hash(record.source) != row.pop("source_hash"):
            raise click.ClickException(f"{row['id']} is missing from the data, or is not the text that was used.")
        row["source"] = record.source
        for candidate in (row[role] for role in _ROLES if "changes" in row[role]):
            candidate["output"] = changed(record.note, candidate.pop("changes"))
    return Pair.model_validate(row)


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("data", type=_FOLDER)
@click.argument("folder", type=_FOLDER)
def rebuild(data: Path, folder: Path) -> None:
    """Writes first.jsonl, second.jsonl and third.jsonl, for the runs of training, and held-out.jsonl."""
    records = public_records(data)
    files: dict[str, list[dict[str, Any]]] = {name: [] for name in (*_RUNS, "held-out")}
    for path in sorted(CORPUS.glob("*.jsonl")):
        own = _RUN_OF_ROUND[path.name[0]]
        for at, pair in enumerate(with_public_text(row, records) for row in read_lines(path)):
            trained = [
                name for run, name in enumerate(_RUNS) if run == own or (run > own and at % _REPEATED == run - 1)
            ]
            for name in trained if int(source_hash(pair.source), 16) % _HELD_OUT else ["held-out"]:
                files[name].append(pair.model_dump(mode="json") | {"row": len(files[name]) + 1})
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        write_lines(folder / f"{name}.jsonl", rows)
        print(f"{name}.jsonl: {len(rows):,} pairs of {len({row['source'] for row in rows}):,} sources")


@main.command()
@click.argument("data", type=_FOLDER)
@click.argument("synthesized", type=_FILE)
@click.argument("out", type=_FILE)
def store(data: Path, synthesized: Path, out: Path) -> None:
    """Writes the checked pairs, with the public records that their ids name left out."""
    records, pairs = public_records(data), map(Pair.model_validate, read_lines(synthesized))
    write_lines(out, [without_public_text(pair, records) for pair in pairs if pair.status == "checked"])


if __name__ == "__main__":
    main()
