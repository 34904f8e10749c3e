"""Pairs results with their labels or their cases. Ids repeat in real files, so an ambiguous join is refused."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from data.labels import Labelled
from programs.errors import UsageError
from programs.records import Item, Result

R = TypeVar("R", bound=Result)
T = TypeVar("T", bound=Item)
L = TypeVar("L", bound=Labelled[Any, Any])


def join(results: Sequence[R], labels: Sequence[L]) -> list[tuple[R, L]]:
    """The results that have a label: by the hash of the texts, or else by row, or else by an id that is unique."""
    if all(label.case_hash for label in labels):
        pairs = _by_hash(results, labels)
    elif all(label.stated_row for label in labels):
        pairs = _by_key(results, labels, lambda result: result.row, lambda label: label.stated_row, "row")
    elif all(label.item.id for label in labels):
        task = all(label.has_task for label in labels)
        pairs = _by_key(
            results,
            labels,
            lambda result: (result.id, task and getattr(result, "task", None)),
            lambda label: (label.item.id, task and getattr(label.item, "task", None)),
            "id",
        )
    else:
        raise UsageError("The labels cannot be joined to the results: give each its texts, case_hash, row or id.")
    if not pairs:
        raise UsageError("No label belongs to any result. Are these the labels of the file that was checked?")
    return pairs


def with_items(results: Sequence[R], items: Sequence[T]) -> list[tuple[R, T]]:
    """Every result with the case or note that it is about. A result without one is refused, never left out."""
    hashes = [item.case_hash for item in items]
    by_hash = dict(zip(hashes, items, strict=True))
    if lost := [result.row for result in results if result.case_hash not in by_hash]:
        raise UsageError(
            f"The cases lack the text of {len(lost):,} of the {len(results):,} results, first that of row {lost[0]}. "
            "Name the file that was checked, unchanged, with the same column options."
        )
    if len({result.row for result in results}) < len(results):
        raise UsageError("A row number stands more than once in the results. Give the results of one run.")
    by_place = {(item.row, case_hash): item for item, case_hash in zip(items, hashes, strict=True)}
    return [(result, by_place.get((result.row, result.case_hash), by_hash[result.case_hash])) for result in results]


def _by_hash(results: Sequence[R], labels: Sequence[L]) -> list[tuple[R, L]]:
    by_place = {(label.stated_row or label.item.row, label.case_hash): label for label in labels}
    # Rows tell equal texts apart only if the labels are in the order of the results.
    same_order = by_place.keys() <= {(result.row, result.case_hash) for result in results}
    if same_order and all(
        by_place[key].item.id in (None, result.id)
        for result in results
        if (key := (result.row, result.case_hash)) in by_place
    ):
        return [(result, by_place[key]) for result in results if (key := (result.row, result.case_hash)) in by_place]
    # Normal studies share one text by the thousand, so each group is looked through once.
    same_text = _agreed(_grouped(labels, lambda label: label.case_hash))
    same_id = _agreed(_grouped(labels, lambda label: (label.case_hash, label.item.id)))
    pairs = []
    for result in (result for result in results if result.case_hash in same_text):
        if (label := same_id.get((result.case_hash, result.id), same_text[result.case_hash])) is None:
            raise UsageError(
                f"Row {result.row} of the results matches several labels that disagree. "
                "Keep the labels in the input's order, or add the results' row column to them."
            )
        pairs.append((result, label))
    return pairs


def _agreed(groups: dict[Hashable, list[L]]) -> dict[Hashable, L | None]:
    """The first label of each group, or None where they differ."""
    return {key: group[0] if len({each.label for each in group}) == 1 else None for key, group in groups.items()}


def _by_key(
    results: Sequence[R],
    labels: Sequence[L],
    of_result: Callable[[R], Hashable],
    of_label: Callable[[L], Hashable],
    name: str,
) -> list[tuple[R, L]]:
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
    return pairs


def _grouped(values: Sequence[Any], key: Callable[[Any], Hashable]) -> dict[Hashable, list[Any]]:
    groups = defaultdict(list)
    for value in values:
        groups[key(value)].append(value)
    return dict(groups)
