"""How results look in a terminal. Text under review is never read as markup or as a control code."""

import re
import sys
from difflib import SequenceMatcher

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from data.manifest import RunManifest
from programs.correction.records import Correction, Note
from programs.records import Case, Result, Span, Verdict
from programs.taxonomy import RiskLevel

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CONTEXT = 60
_COLOURS = {RiskLevel.NONE: "yellow", RiskLevel.LOW: "yellow", RiskLevel.MODERATE: "dark_orange", RiskLevel.HIGH: "red"}


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def verdict(case: Case, result: Verdict) -> RenderableType | None:
    """A flagged case, with the wrong words marked and the evidence beside them."""
    if result.risk_level is None or not result.needs_review:
        return _unchecked(result)
    level = result.risk_level
    chance = "" if result.p_unsafe is None else f", p_unsafe {result.p_unsafe:.2f}"
    action = level.action if level.unsafe else "over the review threshold"
    heading = _heading(result, f"level {level}, {level.risk}{chance}: {action}", _COLOURS[level])
    if not result.errors:
        return Group(heading, _text(result.reasoning or ""), "")
    table = Table(box=box.ROUNDED, show_lines=True, expand=True)
    for name in ("Output", "Source", "Error"):
        table.add_column(name, ratio=1, overflow="fold")
    for error in result.errors:
        table.add_row(
            _excerpt(case.output, error.output_span, "bold red"),
            _excerpt(case.source, error.source_span, "bold green"),
            Text.assemble((error.category.replace("_", " "), "bold"), "\n", _text(error.explanation)),
        )
    return Group(heading, table, "")


def correction(_: Note, result: Correction) -> RenderableType | None:
    """A proposal as a word diff. The marks are git's, so that it reads without colour too."""
    if not result.error_flag:
        return _unchecked(result)
    old, new = (result.original_sentence or "").split(), (result.corrected_sentence or "").split()
    words = []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(a=old, b=new, autojunk=False).get_opcodes():
        removed, added = " ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])
        if change == "equal":
            words.append(_text(removed))
        else:
            words += [_text(f"[-{removed}-]", "red")] * bool(removed) + [_text(f"{{+{added}+}}", "green")] * bool(added)
    heading = _heading(result, f"proposal for sentence {result.sentence_id}, by {result.decided_by}", "red")
    return Group(heading, Text(" ").join(words), _text(result.reasoning or "", "dim"), "")


def validation_summary(manifest: RunManifest) -> str:
    counts = manifest.counts
    flagged = counts.get("needs_review", 0) - counts.get("unchecked", 0)
    levels = ", ".join(
        f"{counts[key]:,} at level {level}" for level in RiskLevel if (key := f"level_{level}") in counts
    )
    threshold = manifest.program.get("threshold", "of each member")
    return (
        f"{_counts(manifest, 'case', flagged)}\n"
        f"Checked by {manifest.program['name']}{f': {levels}' if levels else ''}.\n"
        f"The review threshold ({threshold}) was not calibrated on your site's own labels."
    )


def correction_summary(manifest: RunManifest) -> str:
    counts = _counts(manifest, "note", manifest.counts.get("flagged", 0))
    left_out = manifest.format == "mediqa" and manifest.counts.get("unchecked")
    return f"{counts}{' The submission leaves the unchecked notes out.' if left_out else ''}"


def _counts(manifest: RunManifest, noun: str, flagged: int) -> str:
    counts = manifest.counts
    causes = ", ".join(f"{count:,} {key.partition(':')[2]}" for key, count in counts.items() if ":" in key)
    seen = len(manifest.rows_seen_in_training)
    return (
        f"{manifest.cases:,} {noun}{'s' * (manifest.cases != 1)}: {flagged:,} flagged, "
        f"{counts.get('not_flagged', 0):,} not flagged, {counts.get('unchecked', 0):,} unchecked"
        f"{f' ({causes})' if causes else ''}.{f' {seen:,} were in the training data.' if seen else ''}"
    )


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
