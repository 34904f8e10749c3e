"""The account of one run's model calls: replies to reuse, counts, a budget, and the reason to stop."""

import threading
from pathlib import Path
from typing import Protocol

import dspy

from programs.errors import RunStopped


class ReplyStore(Protocol):
    """Keeps replies so that a resumed run need not ask again."""

    def reply(self, key: str) -> str | None: ...

    def add_reply(self, key: str, reply: str, input_tokens: int, output_tokens: int) -> None: ...

    def forget_reply(self, key: str) -> None: ...


class Ledger:
    """Shared by every call made under `dspy.context(ledger=...)`."""

    def __init__(self, replies: ReplyStore | None = None, max_calls: int | None = None) -> None:
        self.replies = replies
        self.max_calls = max_calls
        self.calls = 0
        """Calls sent to a model, retries included. Reused replies do not count."""
        self.asked = 0
        """Answers that programs asked for, reused ones included."""
        self.failed = 0
        """Those of them that gave no usable answer."""
        self.last_failure = ""
        self.requests_files: set[Path] = set()
        """The batch files in which its calls wait."""
        self.stopped: RunStopped | None = None
        self._stop = threading.Event()
        self._lock = threading.Lock()

    @staticmethod
    def current() -> "Ledger":
        return dspy.settings.get("ledger") or Ledger()

    def spend(self) -> None:
        """Counts a call that is about to be sent, unless the run has stopped or the budget is spent."""
        with self._lock:
            if self.max_calls is not None and self.calls >= self.max_calls:
                self.stop(
                    RunStopped(f"Stopped at --max-calls {self.max_calls}. The same command goes on from here."),
                )
            self.pause(0)
            self.calls += 1

    def count_answer(self, usable: bool, why_not: str = "") -> None:
        with self._lock:
            self.asked += 1
            self.failed += not usable
            self.last_failure = why_not or self.last_failure

    def stop(self, cause: RunStopped) -> None:
        """Makes every later call fail at once. DSPy's optimizers swallow exceptions, so the cause is kept here."""
        self.stopped = self.stopped or cause
        self._stop.set()

    def pause(self, seconds: float) -> None:
        """Sleeps, but raises as soon as the run stops."""
        if self._stop.wait(seconds):
            raise RunStopped(str(self.stopped))
