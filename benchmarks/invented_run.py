"""Invents a finished run of any size, for timing what reads one."""

import json
import random
from pathlib import Path

from programs.records import Case, Error, Verdict
from programs.taxonomy import Category, RiskLevel, Task

_TASKS = list(Task)[:4]
_WORDS = "patient reports mild left right chest pain daily dose stable noted without with after before clinic week"


def write_run(folder: Path, count: int, words: int = 60) -> tuple[Path, Path]:
    """The results, and their cases with labels. A source has `words` words, and its output a third as many."""
    draw, vocabulary = random.Random(0), _WORDS.split()
    results, cases = folder / "results.jsonl", folder / "cases.jsonl"
    with results.open("w") as verdicts, cases.open("w") as inputs:
        for row in range(1, count + 1):
            source, output = (f"Case {row}: {' '.join(draw.choices(vocabulary, k=k))}." for k in (words, words // 3))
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
    return results, cases
