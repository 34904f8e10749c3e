"""Invents a finished run of any size, for timing what reads one."""

import json
import random
from itertools import accumulate, product
from pathlib import Path

from data.manifest import RunManifest, file_hash
from programs.records import Case, Error, Verdict
from programs.taxonomy import Category, RiskLevel, Task

_TASKS = list(Task)[:4]
_VOCABULARY = ["".join(letters) for letters in product("bdfklmnprst", "aeiou", "bdfklmnprst", "aeiou", "ns")]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_VOCABULARY) + 1)))
_SENTENCE = 10


def invented_text(draw: random.Random, words: int) -> str:
    """Sentences of made-up words, some as common and most as rare as a language's."""
    drawn = draw.choices(_VOCABULARY, cum_weights=_ZIPF, k=words)
    return " ".join(f"{' '.join(drawn[at : at + _SENTENCE]).capitalize()}." for at in range(0, words, _SENTENCE))


def write_run(folder: Path, count: int, words: int = 60) -> tuple[Path, Path]:
    """The results, and their cases with labels. A source has `words` words, and its output a third as many."""
    draw = random.Random(0)
    results, cases = folder / "results.jsonl", folder / "cases.jsonl"
    with results.open("w") as verdicts, cases.open("w") as inputs:
        for row in range(1, count + 1):
            source, output = (f"Case {row}: {invented_text(draw, k)}" for k in (words, words // 3))
            case = Case(source=source, output=output, task=draw.choice(_TASKS))
            true = draw.randint(1, 4)
            chance = min(max(draw.gauss(true / 5, 0.2), 0), 1)
            level = RiskLevel(min(int(chance * 4) + 1, 4))
            error = Error(
                category=draw.choice(list(Category)), explanation="Differs.", output_span=(12, 30), source_span=(9, 40)
            )
            verdict = Verdict(
                row=row,
                id=f"case-{row}",
                case_hash=case.case_hash,
                task=case.task,
                status="checked",
                decided_by="invented",
                risk_level=level,
                p_unsafe=chance,
                needs_review=chance >= 0.3,
                errors=[error] * (level - 1),
            )
            print(verdict.model_dump_json(), file=verdicts)
            fields = {"id": verdict.id, "task": case.task, "source": source, "output": output, "label": true}
            print(json.dumps(fields), file=inputs)
    RunManifest(
        program={"name": "invented"},
        input_hash=file_hash(cases),
        format="jsonl",
        cases=count,
        complete=True,
        output_sha256=file_hash(results),
    ).write(results)
    return results, cases
