"""The ways in which work can fail. No message here ever holds patient text."""

import traceback
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path


class UsageError(ValueError):
    """A bad option or an unreadable input. The message names the cause and the way out."""


class RunStopped(Exception):
    """The run cannot go on, for a cause that is not one case's: a wrong key, a dead server, a spent budget."""


class Waiting(RunStopped):
    """A call waits for its answer in a batch file. It is neither a result nor a failure."""

    @classmethod
    def for_batch(cls, count: int, files: Iterable[Path]) -> "Waiting":
        return cls(
            f"{count:,} waiting for a batch. Run the requests in {', '.join(map(str, sorted(files)))}, put the results "
            "in the same folder as .jsonl files, and run the same command again. Each step of a program takes a round."
        )


class Unchecked(Exception):
    """One case cannot be checked. A program turns this into an `unchecked` record."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message


def require_extra(extra: str, *modules: str) -> None:
    """Refuses to go on without the modules that one of the package's extras installs."""
    if not all(map(find_spec, modules)):
        raise UsageError(
            f"This needs Chartproof's {extra} extra. From a checkout, run: pip install '.[{extra}]'. "
            f"From a wheel: pip install 'PATH.whl[{extra}]'."
        )


def crash_report(error: Exception) -> str:
    """Where an exception that is not ours arose, and on the last line its type. Its message may quote a case."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{frames}Chartproof failed with {type(error).__name__}. Please report it."
