"""Builds short inputs for `finetune.distill` from public notes, small enough to train a student on a CPU.

    python -m benchmarks.synthesis_inputs DATA -o inputs.jsonl

DATA holds the folders mts-dialog, aci-bench and primock57. Of mts-dialog only the training set is read.
"""

import json
import random
import re
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import click

from data.columns import Column
from data.table import read_rows
from programs.commands import Command
from programs.perturbation.lexicon import pattern
from programs.records import source_hash
from programs.sentences import split_sentences

_NOTES = {
    "mts-dialog/Main-Dataset/MTS-Dialog-TrainingSet.csv": "section_text",
    "aci-bench/clef_taskC_test3.csv": "note",
    "aci-bench/clinicalnlp_taskC_test2.csv": "note",
    "primock57/primock57.jsonl": "note",
}
_FEWEST_WORDS, _MOST_WORDS = 15, 50
_CONTENT = r"{finding}|{drug}|\d+ {dose_unit}|(?:left|right) {body}"
# Without its heading, a list of relatives' diseases or of allergies reads as the patient's diseases or drugs.
_NEEDS_HEADING = "FAM/SOCHX", "ALLERGY"


def passages(note: str) -> Iterator[str]:
    """Runs of whole sentences from one paragraph. No two share a sentence, so a held-out source is unseen."""
    for paragraph in note.splitlines():
        run: list[str] = []
        for start, end in split_sentences(paragraph):
            sentence = re.sub(
                r"^(?:• )?(?:(?:Medical \w+|Patient Education and Counseling|Additional Testing): )?",
                "",
                paragraph[start:end],
            )
            sentence = " ".join(sentence.split())
            whole = re.fullmatch(r"[A-Z].*[a-z].*\.", sentence) and "_" not in sentence
            run = [*run, sentence] if whole else []
            while len(" ".join(run).split()) > _MOST_WORDS:
                run.pop(0)
            if len(" ".join(run).split()) >= _FEWEST_WORDS and pattern(_CONTENT).search(" ".join(run)):
                yield " ".join(run)
                run = []


def short_inputs(data: Path, seed: int = 0) -> list[dict[str, str]]:
    """Passages that name a finding, a drug, a dose or a side. Each is its own reference, so it is surely faithful."""
    found = {}
    for name, column in _NOTES.items():
        columns = [Column("note", (column,), True, "the note"), Column("heading", ("section_header",))]
        for number, row in enumerate(read_rows(data / name, columns), 1):
            heading = row.cells.get("heading")
            for part, text in enumerate(passages(row.cells["note"]), 1):
                clear = heading not in _NEEDS_HEADING or pattern(r"^(?:{others}|his|her|the|she|he)").search(text)
                if clear:
                    key = f"{Path(name).stem}/{number}/{part}"
                    found[source_hash(text)] = {"id": key, "task": "general", "source": text, "reference": text}
    return random.Random(seed).sample(list(found.values()), len(found))


@click.command(cls=Command, help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--count", type=click.IntRange(1), help="Beyond the passages, they repeat.  [default: each once]")
@click.option("--seed", default=0, show_default=True)
def command(data: Path, out: Path, count: int | None, seed: int) -> None:
    distinct = short_inputs(data, seed)
    inputs = list(islice(cycle(distinct), count or len(distinct)))
    with out.open("x", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in inputs)
    click.echo(f"{len(inputs):,} inputs from {min(len(inputs), len(distinct)):,} passages in {out}.")


if __name__ == "__main__":
    command()
