"""Invents an input in the working folder: `python -m benchmarks.speed.inputs FILE CASES WORDS`."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.invented_run import invented_text, write_run
from finetune.synthesis.records import Candidate, Input
from programs.records import Assessment
from programs.taxonomy import RiskLevel


def notes(count: int, words: int) -> Iterator[str]:
    draw = random.Random(0)
    for _ in range(count):
        yield json.dumps({"note": invented_text(draw, words)})


def pairs(count: int, words: int) -> Iterator[str]:
    """A synthesized file whose validator gave each output the level that was intended."""
    draw = random.Random(0)
    for row in range(1, count + 1):
        level = RiskLevel(row % 4 + 1)
        clean, perturbed = (
            Candidate(output=invented_text(draw, words // 3), made_by="invented", label=Assessment(risk_level=given))
            for given in (RiskLevel.NONE, level)
        )
        source = Input(source=invented_text(draw, words), level=level, by_rules=False, seed=row)
        yield source.pair("invented", None, clean, perturbed).model_copy(update={"row": row}).model_dump_json()


def write(name: str, count: int, words: int) -> None:
    """`cases.jsonl` has labels, and comes with its `results.jsonl`."""
    if name == "cases.jsonl":
        write_run(Path(), count, words)
        return
    with Path(name).open("w") as file:
        file.writelines(f"{line}\n" for line in {"notes.jsonl": notes, "pairs.jsonl": pairs}[name](count, words))


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
