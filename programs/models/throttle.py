"""Backs off from a server that cannot keep up, so that one default concurrency suits a laptop and a vendor."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FEWEST = 4


class Throttle:
    """Halves the calls in flight at a sign of overload, and adds one back for each round of successes."""

    def __init__(self, overloaded: Callable[[Exception], bool]) -> None:
        self._overloaded = overloaded
        self._limit = math.inf
        self._running = 0
        self._cuts = 0
        self._change = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._change:
            self._change.wait_for(lambda: self._running + 1 <= self._limit)
            self._running += 1
            cuts, crowd = self._cuts, self._running
        try:
            yield
        except Exception as error:
            with self._change:
                # Calls that were already under way at the last cut report the same overload again.
                if self._overloaded(error) and cuts == self._cuts:
                    self._limit = max(_FEWEST, min(self._limit, max(crowd, self._running)) / 2)
                    self._cuts += 1
            raise
        else:
            with self._change:
                self._limit += 1 / self._limit
        finally:
            with self._change:
                self._running -= 1
                self._change.notify(2)
