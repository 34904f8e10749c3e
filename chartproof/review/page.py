"""Chooses what a page holds: the whole run as a queue, or a random sample with no trace of its results."""

import random
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from chartproof.review import document, entries
from chartproof.review.entries import Entry
from data.cases import read_cases
from data.join import join, with_items
from data.labels import read_grades, read_second_file
from data.note_labels import read_labelled_notes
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
    layout = run.layout_for(layout, cases, *filter(None, [labels]))
    items = (read_cases if run.kind is Verdict else read_notes)(cases, layout)
    every, left_out = with_items(run.read(items), items, partial(entries.entry, blind=bool(sample)))
    if not every:
        raise UsageError(f"{run.path} holds no results.")
    every.sort(key=lambda entry: entry.result.row)
    # The browser keeps grades under this name. A larger audit with the same seed finds those of the smaller one.
    store = digest(seed if sample else None, [(entry.result.row, entry.result.case_hash) for entry in every])
    warnings = [f"Cases of the input that have no result, and are not on the page: {left_out:,}."] * bool(left_out)
    page, shown = _audit(every, sample, seed) if sample else _queue(every, run, labels, layout)
    if sample and len(shown) < sample:
        warnings.append(f"The run has fewer than {sample:,} readable cases, so the audit holds them all.")
    page |= {
        "kind": "verdicts" if run.kind is Verdict else "corrections",
        "store": store,
        "warnings": warnings,
        "tasks": {task.value: task.instruction for task in Task},
        "levels": {level.value: {"name": level.risk, "meaning": level.meaning} for level in RiskLevel},
    }
    document.write(Path(out), page, (entry.details for entry in shown))
    return Written(len(shown), warnings)


def _audit(every: list[Entry], size: int, seed: int) -> tuple[dict[str, Any], list[Entry]]:
    """Nothing that a program said decides what is drawn, or goes into the page."""
    if not (readable := [entry for entry in every if entry.readable]):
        raise UsageError("No row of the cases can be read, so there is nothing to audit.")
    random.Random(seed).shuffle(readable)
    drawn = readable[:size]
    names = [entries.name(entry.result) for entry in drawn]
    return {"review": "audit", "seed": seed, "population": len(every), "entries": names}, drawn


def _queue(
    every: list[Entry], run: StoredRun, labels: str | Path | None, layout: Layout | None
) -> tuple[dict[str, Any], list[Entry]]:
    queue = sorted(every, key=lambda entry: entries.risk(entry.result), reverse=True)
    page = {
        "review": "queue",
        "entries": list(map(entries.listing, queue)),
        "categories": {category.value: category.meaning for category in Category},
        "checked_by": _checked_by(every, run),
    }
    if labels:
        from chartproof.review.summary import against_labels  # It loads NumPy and SciPy.

        read: Any = read_grades if run.kind is Verdict else partial(read_labelled_notes, texts_required=False)
        # In the input's order: in the queue's, the riskiest copy of a text would always take its label.
        pairs = join([entry.result for entry in every], read_second_file(read, labels, layout))
        page["against_labels"] = against_labels(pairs)
    return page, queue


def _checked_by(every: list[Entry], run: StoredRun) -> str:
    names = [run.manifest.program["name"]] if run.manifest else sorted({entry.decided_by for entry in every})
    who = f"Checked by {', '.join(names)}."
    if run.kind is not Verdict:
        return who
    if not run.manifest:
        return f"{who} It is not known whether the review threshold was calibrated on your site's own labels."
    was = "was" if run.manifest.threshold_calibrated_on_site else "was not"
    return f"{who} The review threshold {was} calibrated on your site's own labels."
