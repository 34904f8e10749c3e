"""Algorithm 1, lines 8 to 14: which synthesized rows become examples."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from typing import Any

from data.columns import Column
from data.manifest import read_run_manifest
from data.results import JsonLines
from data.table import read_rows
from finetune.synthesis.consistency import agree_on_safety, consistency, reaches
from finetune.synthesis.options import FilterOptions
from finetune.synthesis.records import Attempt, Call, Candidate, Pair
from programs.errors import UsageError
from programs.records import Span

KEPT = "kept"
_ARTICLES = "a", "an", "the"


@dataclass(repr=False)
class Choice:
    """What became of one synthesized row."""

    level: str
    """The group that must not be left empty."""
    task: str | None
    outcome: str
    """`kept`, or why not."""
    examples: list[dict[str, Any]] = field(default_factory=list)


def choose(file: Path, options: FilterOptions) -> Iterator[Choice]:
    """What becomes of each row, read as it is asked for. Only `exclude` holds the sources in memory."""
    if (manifest := read_run_manifest(file)) and not manifest.complete:
        raise UsageError(f"{file} is not finished. Run the command that writes it again.")
    kind: type[Attempt | Pair] = Attempt if _teaches_corrector(file) else Pair
    overlaps: Iterable[bool] = repeat(False)
    if options.exclude:
        from finetune.synthesis.overlap import overlapping

        origins = [row.note if isinstance(row, Attempt) else row.source for row in JsonLines().read(file, kind)]
        overlaps = overlapping(origins, options.exclude, options.exclude_column)
    return map(_choice, JsonLines().read(file, kind), overlaps, repeat(options))


def _choice(row: Attempt | Pair, excluded: bool, options: FilterOptions) -> Choice:
    choice = _from_attempt(row, options) if isinstance(row, Attempt) else _from_pair(row, options)
    return replace(choice, outcome="excluded", examples=[]) if excluded else choice


def _teaches_corrector(file: Path) -> bool:
    return next(read_rows(file, [Column("program", ("program",))])).cells.get("program") == "corrector"


def _from_pair(pair: Pair, options: FilterOptions) -> Choice:
    intended, clean, corrupt = pair.intended_level, pair.clean, pair.perturbed
    # Counted apart, so that the rules cannot hide a level at which the teacher fails.
    level = f"level {intended.value}{', rule-made' if pair.rule_made else ''}"
    choice = Choice(level, pair.task.value, "unchecked")
    if pair.status != "checked" or not (clean and clean.label and corrupt and corrupt.label):
        return choice
    levels = intended, clean.label.risk_level, corrupt.label.risk_level
    score = consistency(*(level.delta for level in levels))
    if not options.no_filter and not reaches(score, options.tau):
        choice.outcome = "below_tau"
    elif not (options.no_filter or options.paper_filter or agree_on_safety(*levels)):
        choice.outcome = "crosses_safety_line"
    else:
        # At level 1 the perturbed output may be the clean one again.
        both = {"perturbed": corrupt} if clean.output == corrupt.output else {"clean": clean, "perturbed": corrupt}
        choice.outcome = KEPT
        choice.examples = [row for role, each in both.items() for row in _example(pair, role, each, score)]
    return choice


def _example(pair: Pair, role: str, candidate: Candidate, score: float) -> Iterator[dict[str, Any]]:
    if label := candidate.label:
        errors = [
            {
                "category": error.category,
                "explanation": error.explanation,
                "output_quote": _quote(candidate.output, error.output_span),
                "source_quote": _quote(pair.source, error.source_span),
            }
            for error in label.errors
        ]
        yield {
            "id": pair.id,
            "task": pair.task,
            "instruction": pair.instruction,
            "source": pair.source,
            "output": candidate.output,
            "risk_level": label.risk_level,
            "p_unsafe": label.p_unsafe,
            "reasoning": label.reasoning,
            "errors": errors,
            "pair": pair.row,
            "role": role,
            "consistency": round(score, 4),
            "made_by": candidate.made_by,
            "labelled_by": candidate.labelled_by,
            "edits": [edit.model_dump(mode="json") for edit in candidate.edits],
        }


def _quote(text: str, span: Span | None) -> str | None:
    return text[slice(*span)] if span else None


def _from_attempt(attempt: Attempt, options: FilterOptions) -> Choice:
    choice = Choice("faulty notes" if attempt.gold_sentence else "clean notes", None, "unchecked")
    if attempt.status == "checked":
        calls = attempt.calls if options.no_filter else _matching_calls(attempt)
        shared = {"program": "corrector", "id": attempt.id, "note": attempt.note, "made_by": attempt.decided_by}
        choice.outcome = KEPT if calls else "misses_label"
        choice.examples = [shared | call.model_dump(mode="json") for call in calls]
    return choice


def _matching_calls(attempt: Attempt) -> list[Call]:
    """A right flag for the wrong sentence came from wrong reasoning, so it teaches nothing either."""
    if not (correction := attempt.correction) or correction.sentence_id != attempt.gold_sentence_id:
        return []
    # Not ROUGE: a long sentence with the one wrong word still in it scores above 0.9.
    fixed = _words(correction.corrected_sentence) == _words(attempt.gold_sentence)
    return [call for call in attempt.calls if fixed or "corrected" not in call.outputs]


def _words(sentence: str | None) -> list[str]:
    words = re.findall(r"\d+(?:[.,]\d+)*|\w+|[<>+≤≥]", sentence or "")
    # The A of "hepatitis A" is no article.
    return [word.casefold() for place, word in enumerate(words) if (word if place else word.lower()) not in _ARTICLES]
