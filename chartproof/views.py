"""How results look in a terminal. Text under review is never read as markup or as a control code."""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from data.manifest import SITE_CALIBRATION, RunManifest
from programs.correction.edits import word_diff
from programs.correction.records import Correction, Note
from programs.records import PASSING_CAUSES, Case, Reason, Repair, RepairVerdict, Result, Span, Verdict
from programs.taxonomy import RiskLevel

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CONTEXT = 60
_CONTEXT_WORDS = 12
_COLOURS = {RiskLevel.NONE: "yellow", RiskLevel.LOW: "yellow", RiskLevel.MODERATE: "dark_orange", RiskLevel.HIGH: "red"}


def tell(message: str) -> None:
    print(message, file=sys.stderr)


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


def validation_summary(manifest: RunManifest, reasons: list[tuple[int, Reason]]) -> str:
    counts, program = manifest.counts, manifest.program
    flagged = counts.get("needs_review", 0) - counts.get("unchecked", 0)
    levels = ", ".join(
        f"{counts[key]:,} at level {level}" for level in RiskLevel if (key := f"level_{level}") in counts
    )
    lines = [_counts(manifest, "case", flagged), *_why_unchecked(reasons)]
    if not levels:
        return "\n".join(lines)
    lines.append(f"Checked by {program['name']}: {levels}.")
    if "cuts" in program:
        lines.append(f"The screen settled {counts.get('by_screen', 0):,} of them without the language model.")
    if "repair" in program:
        causes = _causes(manifest, "repair", "offered", "not_flagged", "unchecked")
        lines.append(f"A repair is proposed for {counts.get('repair:offered', 0):,} of {flagged:,} flagged{causes}.")
    return "\n".join([*lines, threshold(program)])


def threshold(program: dict[str, Any]) -> str:
    """Whether the validator with this identity was calibrated."""
    if "threshold" not in program:
        return "Each validator has its own review threshold, which was not calibrated on your site's own labels."
    review = f"The review threshold ({program['threshold']:.4g})"
    if not (site := program.get(SITE_CALIBRATION)):
        return f"{review} was not calibrated on your site's own labels."
    return (
        f"{review} was calibrated on your site's own labels: {bound(site['max_miss'], site['confidence'])} "
        f"That covers no task but {', '.join(site['tasks'])}."
    )


def bound(max_miss: float, confidence: float) -> str:
    return (
        f"with {confidence * 100:g}% confidence, it misses at most {max_miss * 100:g}% of unsafe cases "
        "like those that were labelled."
    )


def correction_summary(manifest: RunManifest, reasons: list[tuple[int, Reason]]) -> str:
    lines = [_counts(manifest, "note", manifest.counts.get("flagged", 0)), *_why_unchecked(reasons)]
    if no_fix := manifest.counts.get("no_fix"):
        lines.append(f"Flagged with no fix, since the proposal is the same sentence: {no_fix:,}.")
    if manifest.format == "mediqa" and reasons:
        lines.append("The submission leaves the unchecked notes out.")
    return "\n".join(lines)


def written(out: Path, cases: Path | None) -> str:
    """`cases` is the input, if the review page can read it."""
    review = shlex.join(["chartproof", "report", str(out), "--cases", str(cases), "-o", "review.html"])
    return f"Wrote {out}.{f' To review it: {review}' if cases else ''}"


def _why_unchecked(reasons: list[tuple[int, Reason]]) -> list[str]:
    return [
        f"{reason.code}, first in row {row}: {reason.message} "
        f"The same command {'tries these again' if reason.code in PASSING_CAUSES else 'will not mend these'}."
        for row, reason in reasons
    ]


def _counts(manifest: RunManifest, noun: str, flagged: int) -> str:
    counts = manifest.counts
    seen = len(manifest.rows_seen_in_training)
    return (
        f"{manifest.cases:,} {noun}{'s' * (manifest.cases != 1)}: {flagged:,} flagged, "
        f"{counts.get('not_flagged', 0):,} not flagged, {counts.get('unchecked', 0):,} unchecked"
        f"{_causes(manifest, 'unchecked')}.{f' In the training data: {seen:,}.' if seen else ''}"
    )


def _causes(manifest: RunManifest, kind: str, *but: str) -> str:
    """The counts of the codes of one kind, in brackets."""
    codes = {key.partition(":")[2]: count for key, count in manifest.counts.items() if key.startswith(f"{kind}:")}
    causes = ", ".join(f"{count:,} {code}" for code, count in codes.items() if code not in but)
    return f" ({causes})" if causes else ""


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
