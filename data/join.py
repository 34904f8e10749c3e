"""Pairs results with their labels or their cases. Ids repeat in real files, so an ambiguous join is refused."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from data.labels import Labelled
from data.stored import Outcome
from programs.errors import UsageError
from programs.records import Item, Result

R = TypeVar("R", bound=Result | Outcome)
L = TypeVar("L", bound=Labelled[Any, Any])
K = TypeVar("K")
Key = Callable[[Any], Hashable]


def join(results: Sequence[R], labels: Sequence[L]) -> list[tuple[R, L]]:
    """The results that have a label: by the hash of the texts, or else by row, or else by an id that is unique.

    A label serves one result. Normal studies share one text by the thousand, and would otherwise swamp a sample.
    """
    if all(label.case_hash for label in labels):
        pairs = _by_hash(results, labels)
    elif all(label.stated_row for label in labels):
        pairs = _by_key(results, labels, lambda result: result.row, lambda label: label.stated_row, "row")
    elif all(label.item.id for label in labels):
        task = all(label.has_task for label in labels)
        pairs = _by_key(
            results,
            labels,
            lambda result: (result.id, task and _task(result)),
            lambda label: (label.item.id, task and _task(label.item)),
            "id",
        )
    else:
        raise UsageError(
            "The labels cannot be joined to the results: give each its texts, case_hash, row or id. "
            "Name columns of your own with --source-column and --output-column, --note-column or --id-column."
        )
    if not pairs:
        raise UsageError("No label belongs to any result. Are these the labels of the file that was checked?")
    return pairs


def with_items(results: Iterable[Any], items: Iterable[Item], keep: Callable[[Any, Any], K]) -> tuple[list[K], int]:
    """What `keep` makes of every result with its case or note, in any order, and the number of items with no result.

    A result without an item is refused, never left out. Where both are in the same order, neither is held;
    where they are not, `items` is read twice.
    """
    kept, rows, hashes, spare, astray = [], [], set(), [], []
    for result, item in zip_longest(results, items):
        case_hash = item and item.case_hash
        if result:
            rows.append(result.row)
            hashes.add(result.case_hash)
        if result and item and (result.row, result.case_hash) == (item.row, case_hash):
            kept.append(keep(result, item))
        else:
            spare += [case_hash] if item else []
            astray += [result] if result else []
    if astray:
        waiting = _grouped(astray, lambda result: result.case_hash)
        kept += [keep(result, item) for item in items for result in waiting.pop(item.case_hash, ())]
        if lost := [result.row for result in astray if result.case_hash in waiting]:
            raise UsageError(
                f"The cases lack the text of {len(lost):,} of the {len(rows):,} results, first that of row {lost[0]}. "
                "Name the file that was checked, unchanged, with the same column options."
            )
    if len(set(rows)) < len(rows):
        raise UsageError("A row number stands more than once in the results. Give the results of one run.")
    return kept, sum(case_hash not in hashes for case_hash in spare)


def _by_hash(results: Sequence[R], labels: Sequence[L]) -> list[tuple[R, L]]:
    """Among equal texts, a label goes to the result of its row; failing that of its id, of its task, or to any."""
    rounds: list[tuple[Key, Key]] = [
        (lambda result: result.id, lambda label: label.item.id or False),
        (_task, lambda label: label.has_task and _task(label.item)),
        (lambda result: None, lambda label: None),
    ]
    if _rows_agree(results, labels):
        rounds = [(lambda result: result.row, _row)]
    given: dict[int, L] = {}
    for of_result, of_label in rounds:
        waiting = _grouped(labels, lambda label: (label.case_hash, of_label(label)))  # noqa: B023
        disputed = {key for key, group in waiting.items() if any(each.label != group[0].label for each in group[1:])}
        for place, result in enumerate(results):
            if place not in given and waiting.get(key := (result.case_hash, of_result(result))):
                if key in disputed:
                    raise UsageError(
                        f"Row {result.row} of the results matches several labels that disagree. Give each case one "
                        "label, and keep the labels in the input's order or add the results' row column to them."
                    )
                given[place] = waiting[key].pop()
        if not (labels := [label for group in waiting.values() for label in group]):
            break
    return [(result, given[place]) for place, result in enumerate(results) if place in given]


def _row(label: Labelled[Any, Any]) -> int:
    return label.stated_row or label.item.row


def _rows_agree(results: Sequence[R], labels: Sequence[L]) -> bool:
    """Rows tell equal texts apart only if every label fits the result in its row."""
    by_place: dict[Hashable, R] = {(result.row, result.case_hash): result for result in results}
    return all(
        (result := by_place.get((_row(label), label.case_hash)))
        and label.item.id in (None, result.id)
        and (label.stated_row or not label.has_task or _task(label.item) == _task(result))
        for label in labels
    )


def _task(record: Any) -> str | None:
    """Notes and their corrections have none."""
    return getattr(record, "task", None)


def _by_key(results: Sequence[R], labels: Sequence[L], of_result: Key, of_label: Key, name: str) -> list[tuple[R, L]]:
    by_key, owners = _grouped(labels, of_label), _grouped(results, of_result)
    for key, found in by_key.items():
        if key in owners and (len(found) > 1 or len(owners[key]) > 1):
            raise UsageError(
                f"The {name} of result row {owners[key][0].row} stands more than once, so its label is ambiguous. "
                "Add the texts, or the results' row and case_hash, to the labels."
            )
    pairs = [(result, by_key[of_result(result)][0]) for result in results if of_result(result) in by_key]
    for result, label in pairs:
        if label.item.id and result.id and label.item.id != result.id:
            raise UsageError(
                f"Row {result.row} has one id in the results and another in the labels. Rows count from 1."
            )
        if label.case_hash not in (None, result.case_hash):
            raise UsageError(f"Row {result.row} has one text in the results and another in the labels.")
    return pairs


def _grouped(values: Sequence[Any], key: Key) -> dict[Hashable, list[Any]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return groups
