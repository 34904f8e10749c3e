"""How results look in a terminal. Text under review is never read as markup or as a control code."""

import re

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from programs.correction.edits import word_diff
from programs.correction.records import Correction, Note
from programs.records import Case, Repair, RepairVerdict, Result, Span, Verdict
from programs.taxonomy import RiskLevel

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CONTEXT = 60
_CONTEXT_WORDS = 12
_COLOURS = {RiskLevel.NONE: "yellow", RiskLevel.LOW: "yellow", RiskLevel.MODERATE: "dark_orange", RiskLevel.HIGH: "red"}


def verdict(case: Case, result: Verdict) -> RenderableType | None:
    """A flagged case, with the wrong words marked and the evidence beside them."""
    if result.risk_level is None or not result.needs_review:
        return _unchecked(result)
    level = result.risk_level
    action = level.action if level.unsafe else "over the review threshold"
    heading = _heading(result, f"{_risk(level, result.p_unsafe)}: {action}", _COLOURS[level])
    findings = _errors(case, result) if result.errors else _text(result.reasoning or "")
    if not isinstance(result, RepairVerdict):
        return Group(heading, findings, "")
    if result.repair:
        return Group(heading, findings, _repair(case, level, result.repair), "")
    return Group(heading, findings, _text(f"No repair is offered ({result.repair_status}).", "dim"), "")


def _risk(level: RiskLevel, p_unsafe: float | None) -> str:
    chance = "" if p_unsafe is None else f", p_unsafe {p_unsafe:.2f}"
    return f"level {level}, {level.risk}{chance}"


def _repair(case: Case, before: RiskLevel, repair: Repair) -> RenderableType:
    heading = _text(f"Proposed repair, from level {before} to {_risk(repair.risk_level, repair.p_unsafe)}", "bold")
    return Group(heading, _diff(case.output, repair.output, _CONTEXT_WORDS))


def _errors(case: Case, result: Verdict) -> Table:
    table = Table(box=box.ROUNDED, show_lines=True, expand=True)
    for name in ("Output", "Source", "Error"):
        table.add_column(name, ratio=1, overflow="fold")
    for error in result.errors:
        table.add_row(
            _excerpt(case.output, error.output_span, "bold red"),
            _excerpt(case.source, error.source_span, "bold green"),
            Text.assemble((error.category.replace("_", " "), "bold"), "\n", _text(error.explanation)),
        )
    return table


def correction(_: Note, result: Correction) -> RenderableType | None:
    """A proposal as a word diff."""
    if not result.error_flag:
        return _unchecked(result)
    finding = "no fix for the flagged" if result.lacks_fix else "proposal for"
    heading = _heading(result, f"{finding} sentence {result.sentence_id}, by {result.decided_by}", "red")
    diff = _diff(result.original_sentence or "", result.corrected_sentence or "")
    return Group(heading, diff, _text(result.reasoning or "", "dim"), "")


def _diff(old: str, new: str, context: int | None = None) -> Text:
    """The marks are git's, so that it reads without colour too. `context` words stand on each side of a change."""
    parts = []
    for change in word_diff(old, new):
        words, added = change.old, " ".join(change.new)
        if change.old == change.new:
            if context and len(words) > 2 * context + 1:
                words = [*words[:context], "…", *words[-context:]]
            parts.append(_text(" ".join(words)))
        else:
            parts += [_text(f"[-{' '.join(words)}-]", "red")] * bool(words)
            parts += [_text(f"{{+{added}+}}", "green")] * bool(added)
    return Text(" ").join(parts)


def _unchecked(result: Result) -> RenderableType | None:
    return Group(_heading(result, "UNCHECKED", "magenta"), _text(result.reason.message), "") if result.reason else None


def _heading(result: Result, finding: str, colour: str) -> Text:
    name = f"Row {result.row}{f' ({result.id})' if result.id else ''}  "
    return _text(name, "bold") + _text(finding, colour)


def _excerpt(text: str, span: Span | None, style: str) -> Text:
    """The span between «marks», in a few words of its context."""
    if span is None:
        return Text("-", "dim")
    start, end = span
    before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
    before = f"…{before.partition(' ')[2]}" if start > _CONTEXT else before
    after = f"{after.rpartition(' ')[0]}…" if end + _CONTEXT < len(text) else after
    return Text.assemble(_text(before), _text(f"«{text[start:end]}»", style), _text(after))


def _text(text: str, style: str = "") -> Text:
    return Text.assemble((_CONTROL.sub(" ", text), style))
