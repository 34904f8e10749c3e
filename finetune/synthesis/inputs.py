"""Reads the sources to synthesize from, and draws a level for each."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from data.cases import Stream, read_sources
from data.options import Layout
from finetune.synthesis.options import SynthesisOptions
from finetune.synthesis.records import Input
from programs.records import digest
from programs.taxonomy import RiskLevel


def read_inputs(file: Path, layout: Layout, options: SynthesisOptions, by_rules: Sequence[bool]) -> Stream[Input]:
    """Each row, once for each entry of `by_rules`.

    A row's draw depends on the seed and its own texts, so a file can grow and its earlier requests stay the same.
    """

    def read() -> Iterator[Input]:
        seen: Counter[str] = Counter()
        for case in read_sources(file, layout):
            seen[case.case_hash] += 1
            for rules in by_rules:
                rng = random.Random(digest(options.seed, case.case_hash, seen[case.case_hash], rules))
                yield Input(
                    id=case.id,
                    problem=case.problem,
                    source=case.source,
                    reference=case.output.strip() or None,
                    task=case.task,
                    instruction=case.instruction,
                    level=RiskLevel(rng.choice(options.levels)),
                    by_rules=rules,
                    seed=rng.getrandbits(32),
                )

    return Stream(file, read)
