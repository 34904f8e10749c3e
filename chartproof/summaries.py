"""What a command says of a whole run. None of it holds patient text."""

import shlex
from pathlib import Path
from typing import Any

from data.manifest import SITE_CALIBRATION, RunManifest
from programs.records import PASSING_CAUSES, Reason
from programs.taxonomy import RiskLevel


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
