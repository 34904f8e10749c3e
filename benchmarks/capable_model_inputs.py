"""Cuts the evaluation files behind the capable-model figures of docs/figures.md from the public data.

python -m benchmarks.capable_model_inputs DATA_FOLDER OUT_FOLDER
"""

import csv
import random
import sys
from pathlib import Path

from benchmarks.lines import write_lines
from data.splits import same_source, split, twins

MEDEC = "medec-ms/MEDEC-MS-ValidationSet-with-GroundTruth-and-ErrorType.csv"
NOTES = 200
Rows = list[dict[str, str]]


def read(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: Rows) -> None:
    write_lines(path, rows)
    print(f"{path}: {len(rows)} rows")


def one_of_each_pair(notes: Rows) -> Rows:
    shuffled = random.Random(0).sample(notes, len(notes))
    return list(dict(zip(twins([note["Text"] for note in shuffled]), shuffled, strict=True)).values())


def main(public: Path, out: Path) -> None:
    from data import read_bank

    out.mkdir(parents=True, exist_ok=True)
    cases = read(public / "medval-bench-dev/dev.csv")
    tuning, reported = split(cases, same_source([case["input"] for case in cases]), [1, 1], seed=0)
    write(out / "medval-tuning.jsonl", tuning)
    write(out / "medval-reported.jsonl", reported)
    notes = one_of_each_pair(read(public / MEDEC))
    write(out / "medec.jsonl", random.Random(0).sample(notes, NOTES))
    bank = read_bank(public / "medqa/medqa.jsonl")
    write(out / "medec-in-bank.jsonl", [note for note in notes if bank.match(note["Text"])])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
