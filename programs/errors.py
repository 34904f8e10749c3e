"""The ways in which work can fail. No message here ever holds patient text."""

import traceback


class UsageError(ValueError):
    """A bad option or an unreadable input. The message names the cause and the way out."""


class RunStopped(Exception):
    """The run cannot go on, for a cause that is not one case's: a wrong key, a dead server, a spent budget."""


class Waiting(RunStopped):
    """A call waits for its answer in a batch file. It is neither a result nor a failure."""

    @classmethod
    def for_batch(cls, count: int) -> "Waiting":
        return cls(
            f"{count:,} waiting for a batch. Run the requests files in --batch-dir, put their result files "
            "beside them, and run the same command again."
        )


class Unchecked(Exception):
    """One case cannot be checked. A program turns this into an `unchecked` record."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message


def crash_report(error: Exception) -> str:
    """Where an exception that is not ours arose, and on the last line its type. Its message may quote a case."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{frames}Chartproof failed with {type(error).__name__}. Please report it."
