"""Writes the input files of tests, and reads their results."""

import csv
import json
from pathlib import Path


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return Path(path)


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def doses(count):
    """Cases in which every second output has the wrong dose."""
    return [
        {"id": f"c{n}", "source": f"Case {n}: give 5 mg.", "output": f"Case {n}: give {50 if n % 2 else 5} mg."}
        | {"label": 4 if n % 2 else 1}
        for n in range(count)
    ]
