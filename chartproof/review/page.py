"""Chooses what a page holds: the whole run as a queue, or a random sample with no trace of its results."""

import random
from pathlib import Path
from typing import Any, NamedTuple

from chartproof.review import document, entries, summary
from chartproof.review.entries import Pair
from data.cases import read_cases
from data.join import join, with_items
from data.labels import read_labelled_cases, read_labelled_notes, read_second_file
from data.notes import read_notes
from data.options import Layout
from data.stored import StoredRun
from programs.errors import UsageError
from programs.records import Verdict, digest
from programs.taxonomy import Category, RiskLevel, Task


class Written(NamedTuple):
    """What went into a page."""

    cases: int
    warnings: list[str]


def write_report(
    results: str | Path,
    cases: str | Path,
    out: str | Path,
    layout: Layout | None = None,
    *,
    labels: str | Path | None = None,
    sample: int | None = None,
    seed: int = 0,
) -> Written:
    """Writes the review page for a run's verdicts or corrections. With `sample`, it is a blind audit of that many."""
    if sample is not None and labels:
        raise UsageError("A blind audit shows neither verdicts nor labels. Leave out --labels or --sample.")
    if sample is not None and sample < 1:
        raise UsageError("An audit needs at least one case.")
    document.check_destination(Path(out))
    run = StoredRun(results)
    items: list[Any] = list((read_cases if run.kind is Verdict else read_notes)(cases, layout))
    pairs = sorted(with_items(run.results(items), items), key=lambda pair: pair[0].row)
    if not pairs:
        raise UsageError(f"{run.path} holds no results.")
    checked = {result.case_hash for result, _ in pairs}
    left_out = sum(item.case_hash not in checked for item in items)
    warnings = [f"Cases of the input that have no result, and are not on the page: {left_out:,}."] * bool(left_out)
    page, details = _audit(pairs, sample, seed) if sample else _queue(pairs, run, labels, layout)
    if sample and len(details) < sample:
        warnings.append(f"The run has fewer than {sample:,} readable cases, so the audit holds them all.")
    page |= {
        "kind": "verdicts" if run.kind is Verdict else "corrections",
        # The browser keeps grades under this name. A larger audit with the same seed finds those of the smaller one.
        "store": digest(seed if sample else None, [(result.row, result.case_hash) for result, _ in pairs]),
        "warnings": warnings,
        "tasks": {task.value: task.instruction for task in Task},
        "levels": {level.value: {"name": level.risk, "meaning": level.meaning} for level in RiskLevel},
    }
    document.write(Path(out), page, details)
    return Written(len(details), warnings)


def _audit(pairs: list[Pair], size: int, seed: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Nothing that a program said decides what is drawn, or goes into the page."""
    if not (readable := [(result, item) for result, item in pairs if not item.problem]):
        raise UsageError("No row of the cases can be read, so there is nothing to audit.")
    random.Random(seed).shuffle(readable)
    drawn = readable[:size]
    page = {"review": "audit", "seed": seed, "population": len(pairs), "entries": [entries.name(*p) for p in drawn]}
    return page, [entries.texts(*pair) for pair in drawn]


def _queue(
    pairs: list[Pair], run: StoredRun, labels: str | Path | None, layout: Layout | None
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    pairs = sorted(pairs, key=lambda pair: entries.risk(pair[0]), reverse=True)
    results = [result for result, _ in pairs]
    page = {
        "review": "queue",
        "entries": [entries.name(*pair) | entries.outcome(pair[0]) for pair in pairs],
        "categories": {category.value: category.meaning for category in Category},
        "checked_by": summary.checked_by(results, run.manifest),
    }
    if labels:
        read: Any = read_labelled_cases if run.kind is Verdict else read_labelled_notes
        page["against_labels"] = summary.against_labels(join(results, read_second_file(read, labels, layout)))
    return page, [entries.texts(*pair) | entries.findings(*pair) for pair in pairs]
