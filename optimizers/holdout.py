"""Divides a compile's rows into training, validation and held-out ones, with no relatives across them."""

import random
from collections.abc import Mapping, Sequence

from data.splits import split
from optimizers.recipes import Recipe
from optimizers.stages import Row
from programs.errors import UsageError

SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}
MOST_ROWS = {"val": 100, "test": 300}
"""Of a part that is cut from the training file. Each of its rows costs a call in every evaluation."""


def divide(given: Mapping[str, Sequence[Row]], recipe: Recipe, seed: int, needs_val: bool) -> dict[str, list[Row]]:
    """All three parts, from `train` and whichever of `val` and `test` the user gave."""
    groups = iter(recipe.relatives([row.item.origin for rows in given.values() for row in rows]))
    grouped = {part: [(row, next(groups)) for row in rows] for part, rows in given.items()}
    taken: set[int] = set()
    for part in ("test", "val", "train"):
        if part in grouped:
            grouped[part] = [(row, group) for row, group in grouped[part] if group not in taken]
            if not grouped[part]:
                raise UsageError(f"Every row of --{part} shares its source with a validation or held-out row.")
            taken |= {group for _, group in grouped[part]}
    cut = [part for part in SHARES if part == "train" or (part not in given and (needs_val or part != "val"))]
    pieces = split(grouped["train"], [group for _, group in grouped["train"]], [SHARES[part] for part in cut], seed)
    grouped |= {part: piece[: MOST_ROWS.get(part)] for part, piece in zip(cut, pieces, strict=True)}
    # The split leaves twins side by side, and demos are taken from the top.
    random.Random(seed).shuffle(grouped["train"])
    return {part: [row for row, _ in grouped.get(part, [])] for part in SHARES}
