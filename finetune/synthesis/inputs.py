"""Reads the sources to synthesize from, and draws a level for each."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from data.cases import ID, SOURCE, TASK, Stream, case_of
from data.columns import Column
from data.options import Layout
from data.table import read_rows
from finetune.synthesis.options import SynthesisOptions
from finetune.synthesis.records import Input
from programs.records import digest
from programs.taxonomy import RiskLevel

# Never `output`: in a file of cases that is an AI's text, errors and all.
REFERENCE = Column("reference", ("reference", "reference_output"), False, "a faithful output", "--reference-column")


def read_inputs(file: Path, layout: Layout, options: SynthesisOptions, by_rules: Sequence[bool]) -> Stream[Input]:
    """Each row, once for each entry of `by_rules`.

    A row's draw depends on the seed and its own source, so a file can grow and its earlier requests stay the same.
    """
    columns = [
        SOURCE.called(layout.source_column),
        REFERENCE.called(options.reference_column),
        TASK.called(layout.task_column),
        ID.called(layout.id_column),
    ]

    def read() -> Iterator[Input]:
        seen: Counter[str] = Counter()
        for number, row in enumerate(read_rows(file, columns, layout.encoding, layout.sheet), 1):
            case = case_of(row, number, layout)
            seen[case.case_hash] += 1
            for rules in by_rules:
                rng = random.Random(digest(options.seed, case.case_hash, seen[case.case_hash], rules))
                yield Input(
                    id=case.id,
                    problem=case.problem,
                    source=case.source,
                    reference=row.cells.get("reference", "").strip() or None,
                    task=case.task,
                    instruction=case.instruction,
                    level=RiskLevel(rng.choice(options.levels)),
                    by_rules=rules,
                    seed=rng.getrandbits(32),
                )

    return Stream(file, read)
