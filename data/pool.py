"""The one concurrent map: bounded, in the input's order, and never holding the whole input."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import dspy

from programs.errors import RunStopped, Waiting
from programs.models.ledger import Ledger

T = TypeVar("T")
R = TypeVar("R")

# How far past one slow item the others may run, unless the caller allows more.
_LOOKAHEAD = 512


def in_run(work: Callable[[T], R], ledger: Ledger) -> Callable[[T], R | None]:
    """`work` for any thread, under the caller's DSPy settings and `ledger`. It gives None to wait for a batch."""
    settings = dspy.settings.copy() | {"ledger": ledger, "trace": None}

    def attempt(item: T) -> R | None:
        ledger.pause(0)
        try:
            with dspy.context(**settings):
                return work(item)
        except Waiting:
            return None
        except RunStopped as cause:
            ledger.stop(cause)
            raise

    return attempt


def in_order(
    work: Callable[[T], R], items: Iterable[T], concurrency: int, ledger: Ledger | None = None, lookahead: int = 0
) -> Generator[tuple[T, R | None], None, None]:
    """Each item with the result of `work`, or with None where a call waits for a batch.

    The work runs under the caller's DSPy settings and `ledger`. On any other exception the calls in flight finish,
    so that their replies are stored, and nothing new starts.
    """
    ledger = ledger or Ledger.current()
    attempt = in_run(work, ledger)
    pending: deque[tuple[T, Future[R | None]]] = deque()
    pool = ThreadPoolExecutor(concurrency)
    try:
        for item in items:
            pending.append((item, pool.submit(attempt, item)))
            while pending and (len(pending) >= concurrency + max(lookahead, _LOOKAHEAD) or pending[0][1].done()):
                yield pending[0][0], pending.popleft()[1].result()
        while pending:
            yield pending[0][0], pending.popleft()[1].result()
    except BaseException:
        ledger.stop(RunStopped("The run was stopped."))
        raise
    finally:
        pool.shutdown(cancel_futures=True)
