"""The journal: finished results and model replies, kept beside the output until the run completes."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from programs.errors import RunStopped, UsageError

_APPLICATION_ID = 0x43505246
_SETUP = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA temp_store = MEMORY;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS run (identity TEXT, input_tokens INTEGER, output_tokens INTEGER);
CREATE TABLE IF NOT EXISTS results (row INTEGER PRIMARY KEY, checked INTEGER, result TEXT);
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT);
COMMIT;
"""


class Journal:
    """An SQLite file that only its owner can read and only one process can hold. It is a `ReplyStore`.

    `identity` is a hash of what the run depends on. A journal that holds another run's work is refused.
    """

    def __init__(self, path: Path, identity: str) -> None:
        self.path = path
        self._lock = threading.Lock()
        if not path.exists():
            path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._claim(identity)
        except BaseException:
            self._db.close()
            raise

    def _claim(self, identity: str) -> None:
        with self._transaction() as db:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID and self.path.stat().st_size:
                raise self._foreign()
            db.executescript(_SETUP)
        if self._one("SELECT identity FROM run") == identity:
            return
        if self.holds_work():
            raise UsageError(
                f"{self.path} holds an unfinished run with another input, model or settings. "
                "Finish that run, choose another output, or delete the journal to give its work up."
            )
        with self._transaction() as db:
            db.execute("DELETE FROM results")
            db.execute("DELETE FROM run")
            db.execute("INSERT INTO run VALUES (?, 0, 0)", (identity,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Closes the journal, and removes it if there is nothing in it to resume from."""
        if self.path.exists():
            worth_keeping = self.holds_work()
            self._db.close()
            if not worth_keeping:
                self.path.unlink()

    def delete(self) -> None:
        """Ends a completed run's journal."""
        self._db.close()
        self.path.unlink()

    def holds_work(self) -> bool:
        return bool(self._one("SELECT EXISTS (SELECT 1 FROM replies) OR EXISTS (SELECT 1 FROM results WHERE checked)"))

    def result(self, row: int) -> str | None:
        return self._one("SELECT result FROM results WHERE row = ?", row)

    def add_results(self, results: Iterable[tuple[int, bool, str]]) -> None:
        """Stores each row, whether it was checked, and its result: all of them or none."""
        with self._transaction() as db:
            db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", results)

    def reply(self, key: str) -> str | None:
        return self._one("SELECT reply FROM replies WHERE key = ?", key)

    def add_reply(self, key: str, reply: str, input_tokens: int, output_tokens: int) -> None:
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", (key, reply))
            db.execute(
                "UPDATE run SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?",
                (input_tokens, output_tokens),
            )

    def forget_reply(self, key: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM replies WHERE key = ?", (key,))

    @property
    def tokens(self) -> dict[str, int]:
        """What the run's replies have cost, over all its attempts."""
        return {kind: self._one(f"SELECT {kind}_tokens FROM run") for kind in ("input", "output")}

    @tokens.setter
    def tokens(self, tokens: dict[str, int]) -> None:
        with self._transaction() as db:
            db.execute("UPDATE run SET input_tokens = :input, output_tokens = :output", tokens)

    def _one(self, query: str, *values: Any) -> Any:
        with self._transaction() as db:
            found = db.execute(query, values).fetchone()
        return found[0] if found else None

    def _foreign(self) -> UsageError:
        return UsageError(f"{self.path} is in the way: it is not a Chartproof journal. Choose another output.")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise UsageError(f"Another process is writing to this output: it holds {self.path}.") from None
            raise RunStopped(
                f"Cannot write {self.path}: {error}. Free some space; the same command goes on from here."
            ) from None
