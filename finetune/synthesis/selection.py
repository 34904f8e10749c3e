"""Algorithm 1, lines 8 to 14: which synthesized rows become examples."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data.columns import Column
from data.manifest import read_run_manifest
from data.results import JsonLines
from data.table import read_rows
from finetune.synthesis.attempts import matching_calls
from finetune.synthesis.consistency import agree_on_safety, consistency, reaches
from finetune.synthesis.options import FilterOptions
from finetune.synthesis.overlap import overlapping
from finetune.synthesis.records import Attempt, Candidate, Pair
from programs.errors import UsageError
from programs.records import Span

KEPT = "kept"


@dataclass(repr=False)
class Choice:
    """What became of one synthesized row."""

    origin: str
    level: str
    """The group that must not be left empty."""
    task: str | None
    outcome: str
    """`kept`, or why not."""
    examples: list[dict[str, Any]] = field(default_factory=list)


def choose(file: Path, options: FilterOptions) -> list[Choice]:
    if (manifest := read_run_manifest(file)) and not manifest.complete:
        raise UsageError(f"{file} is not finished. Run the command that writes it again.")
    if _teaches_corrector(file):
        choices = [_from_attempt(attempt, options) for attempt in JsonLines().read(file, Attempt)]
    else:
        choices = [_from_pair(pair, options) for pair in JsonLines().read(file, Pair)]
    overlaps = overlapping([choice.origin for choice in choices], options.exclude, options.exclude_column)
    for choice, excluded in zip(choices, overlaps, strict=True):
        if excluded:
            choice.outcome, choice.examples = "excluded", []
    return choices


def _teaches_corrector(file: Path) -> bool:
    return next(read_rows(file, [Column("program", ("program",))])).cells.get("program") == "corrector"


def _from_pair(pair: Pair, options: FilterOptions) -> Choice:
    intended, clean, corrupt = pair.intended_level, pair.clean, pair.perturbed
    # Counted apart, so that the rules cannot hide a level at which the teacher fails.
    level = f"level {intended.value}{', rule-made' if pair.rule_made else ''}"
    choice = Choice(pair.source, level, pair.task.value, "unchecked")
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
    choice = Choice(attempt.note, "faulty notes" if attempt.gold_sentence else "clean notes", None, "unchecked")
    if attempt.status == "checked":
        calls = attempt.calls if options.no_filter else matching_calls(attempt)
        shared = {"program": "corrector", "id": attempt.id, "note": attempt.note, "made_by": attempt.decided_by}
        choice.outcome = KEPT if calls else "misses_label"
        choice.examples = [shared | call.model_dump(mode="json") for call in calls]
    return choice
