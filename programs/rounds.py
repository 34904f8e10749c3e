"""Lets independent steps share one round of a batch."""

from collections.abc import Callable
from typing import TypeVar

from programs.errors import Waiting

T = TypeVar("T")


def together(*steps: Callable[[], T]) -> list[T]:
    """Runs every step even if one waits for a batch, so that all their requests are written at once."""
    results, waiting = [], None
    for step in steps:
        try:
            results.append(step())
        except Waiting as cause:
            waiting = cause
    if waiting:
        raise waiting
    return results
