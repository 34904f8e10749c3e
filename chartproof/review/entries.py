"""One case as the page holds it. An audit gets its name and its texts; only a queue gets the rest."""

from typing import Any, NamedTuple

from chartproof.review.document import inert
from data.exports import MedvalCsv
from data.stored import Outcome
from programs.correction.edits import word_diff
from programs.correction.records import Correction, Note
from programs.records import Case, Repair, RepairVerdict, Verdict
from programs.taxonomy import Category

Said = Outcome | Correction


class Entry(NamedTuple):
    """All that is held of a case until the page is written."""

    result: Said
    readable: bool
    decided_by: str
    categories: tuple[Category, ...]
    details: str


def entry(result: Verdict | Correction, item: Case | Note, blind: bool) -> Entry:
    details = inert(_texts(result, item) if blind else _texts(result, item) | _findings(result, item))
    if isinstance(result, Correction):
        return Entry(result, not item.problem, result.decided_by, (), details)
    categories = tuple(dict.fromkeys(error.category for error in result.errors))
    return Entry(Outcome.of(result), not item.problem, result.decided_by, categories, details)


def name(result: Said) -> dict[str, Any]:
    task = {"task": result.task} if isinstance(result, Outcome) else {}
    return {"row": result.row, "id": result.id, **task}


def flagged(result: Said) -> bool:
    """Whether a person must look at it, as they must at every unchecked case."""
    return result.needs_review if isinstance(result, Outcome) else result.error_flag != 0


def risk(result: Said) -> tuple[float, ...]:
    """The queue's order. Nobody has read an unchecked case, so those come first."""
    degree = (result.risk_level or 0, result.p_unsafe or 0) if isinstance(result, Outcome) else ()
    return result.status == "unchecked", flagged(result), *degree


def listing(entry: Entry) -> dict[str, Any]:
    """What the list, its filters and the charts need. `level` is a correction's error flag, and null if unchecked."""
    result = entry.result
    level = result.risk_level if isinstance(result, Outcome) else result.error_flag
    return name(result) | {"level": level, "flagged": flagged(result), "categories": entry.categories}


def _texts(result: Verdict | Correction, item: Case | Note) -> dict[str, Any]:
    own = {"source": item.source, "output": item.output} if isinstance(item, Case) else {"sentences": item.numbered}
    return {"case_hash": result.case_hash, **own}


def _findings(result: Verdict | Correction, item: Any) -> dict[str, Any]:
    found: dict[str, Any] = {
        "decided_by": result.decided_by,
        "reasoning": result.reasoning,
        "reason": result.reason.message if result.reason else None,
        "kept": {name: cell for name, cell in (result.model_extra or {}).items() if name not in MedvalCsv.added},
    }
    if isinstance(result, Verdict):
        found["p_unsafe"] = result.p_unsafe
        found["errors"] = [vars(error) | {"group": error.category.group} for error in result.errors]
        if isinstance(result, RepairVerdict):
            found |= {"repair_status": result.repair_status, "repair": result.repair and _repair(item, result.repair)}
    elif result.error_flag:
        fix = result.corrected_sentence or ""
        wrong = item.sentences.get(result.sentence_id, "")
        found["proposal"] = {"sentence": result.sentence_id, "fix": fix, "diff": diff(wrong, fix)}
    return {key: value for key, value in found.items() if value not in (None, {}, [])}


def _repair(case: Case, repair: Repair) -> dict[str, Any]:
    return {"level": repair.risk_level, "p_unsafe": repair.p_unsafe, "diff": diff(case.output, repair.output)}


def diff(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of `same`, `del` and `ins` text. The old text keeps its line breaks, so that a long note stays readable."""
    parts, done = [], 0
    for change in word_diff(old, new):
        added = " ".join(change.new)
        if change.spans:
            start, end = change.spans[0][0], change.spans[-1][1]
            parts += [("same", old[done:start]), ("same" if change.old == change.new else "del", old[start:end])]
            done = end
        if added and change.old != change.new:
            parts += [("same", " "), ("ins", added)] if done else [("ins", added), ("same", " ")]
    return [part for part in [*parts, ("same", old[done:])] if part[1]]
