"""The process on a node that holds the program. It answers with sealed outcomes, and never raises: Ray logs that."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import dspy

from data.cluster.seal import Seal
from data.pool import in_run
from programs.errors import RunStopped, UsageError, crash_report
from programs.models.ledger import Ledger
from programs.records import Result


@dataclass
class Outcome:
    """What came of one case."""

    replies: dict[str, str] = field(default_factory=dict)
    """The model's usable replies by key, those of earlier attempts included."""
    input_tokens: int = 0
    output_tokens: int = 0
    result: Result | None = None
    stopped: str | None = None
    """Why the run cannot go on."""


class _CaseReplies:
    """A `ReplyStore` that keeps each reply with the outcome of the case that asked for it."""

    def reply(self, key: str) -> str | None:
        return dspy.settings.outcome.replies.get(key)

    def add_reply(self, key: str, reply: str, input_tokens: int, output_tokens: int) -> None:
        outcome = dspy.settings.outcome
        outcome.replies[key] = reply
        outcome.input_tokens += input_tokens
        outcome.output_tokens += output_tokens

    def forget_reply(self, key: str) -> None:
        dspy.settings.outcome.replies.pop(key, None)


class Worker:
    def load(self, key: bytes, job: bytes, cores: int) -> str | None:
        """Says why, if the program cannot run here."""
        os.environ["LOKY_MAX_CPU_COUNT"] = str(cores)  # Ray only counts the cores that it reserves, and binds none.
        # Ray writes a worker's output to log files, and a library's warning can quote its input.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        self._seal, self._ledger = Seal(key), Ledger(_CaseReplies())
        try:
            self._program = self._seal.open(job).unpack()
        except Exception as error:
            return _cause(error)
        return None

    def run(self, sealed: bytes) -> bytes:
        outcome = Outcome()
        try:
            item, outcome.replies = self._seal.open(sealed)
            with dspy.context(outcome=outcome):
                outcome.result = in_run(self._program.result_for, self._ledger)(item)
        except Exception as error:
            outcome.stopped = _cause(error)
        return self._seal.close(outcome)

    def stop(self) -> None:
        """Lets the calls in flight finish, and starts no other."""
        self._ledger.stop(RunStopped("The run was stopped."))


def _cause(error: Exception) -> str:
    """Only our own messages are sure to hold no text."""
    return str(error) if isinstance(error, RunStopped | UsageError) else crash_report(error)
