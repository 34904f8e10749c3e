"""Batch files as a model: calls go out as OpenAI Batch requests, and come back in result files."""

import itertools
import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from dspy import lm15
from dspy.clients.lm15_boundary import request_kwargs

from programs.errors import RunStopped, UsageError, Waiting
from programs.models.ledger import Ledger
from programs.private import open_private
from programs.records import digest

# The limits of OpenAI's batches.
_MOST_REQUESTS = 50_000
_MOST_BYTES = 190_000_000
_KEY = re.compile(rb'\{"custom_id": "(\w+)"')


class BatchEngine:
    """Answers from the result files in a folder, and writes a request for every call that has no answer there.

    The requests files hold just what waits now. A run's journal keeps the answers, so result files may be replaced.
    A job knows the last round's requests for its own by asking one of them again, and then replaces them.
    """

    concurrency = 1  # Nothing to wait for, and the requests keep the input's order.

    def __init__(self, model: str, folder: Path) -> None:
        self._model, self._folder = model, folder
        self._stem = "requests-" + re.sub(r"[^\w.]+", "_", model)
        self._lock = threading.Lock()
        self._listing: list[tuple[Path, int, int]] | None = None
        self._answers: dict[str, tuple[Path, int]] = {}
        self._written: dict[str, Path] = {}
        self._last_round: dict[Path, set[str]] = {}
        self._not_run: list[Path] = []
        self._part, self._lines = 1, 0

    def __reduce__(self) -> NoReturn:
        raise UsageError("A batch/ model cannot go to other processes: one writes its requests. Leave out --ray.")

    def complete(self, request: lm15.Request) -> lm15.Response:
        body = {"model": self._model, **request_kwargs(request, "chat")}
        key = digest(body)
        with self._lock:
            self._read_results()
            if any(key in keys for keys in self._last_round.values()):
                self._end_last_round()
            if key not in self._answers:
                path = self._written.get(key) or self._write_request(key, body)
                Ledger.current().requests_files.add(path)
                raise Waiting.for_batch(1, [path])
            path, offset = self._answers[key]
        with path.open("rb") as file:
            file.seek(offset)
            status, reply = _outcome(json.loads(file.readline()))
        if status != 200:
            raise lm15.OpenAIChatLM(api_key="unused").normalize_error(status, json.dumps(reply))
        return lm15.response_from_openai_chat(reply, model=self._model)

    def _read_results(self) -> None:
        """Indexes the result files, and starts a new round, whenever they have changed."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        own = re.compile(rf"{re.escape(self._stem)}-\d+\.jsonl")
        files = [path for path in self._folder.iterdir() if path.suffix in (".jsonl", ".json")]
        # A runner may write its results over the requests, or under a name like theirs: the content decides.
        requests = set(filter(_holds_requests, files))
        listing = sorted((path, path.stat().st_mtime_ns, path.stat().st_size) for path in set(files) - requests)
        if listing == self._listing:
            return
        self._listing, self._answers, self._written, self._part, self._lines = listing, {}, {}, 1, 0
        self._last_round = {path: _keys(path) for path in requests if own.fullmatch(path.name)}
        failed: dict[str, tuple[Path, int]] = {}
        run = set()
        for path, _, _ in listing:
            for offset, result in _results(path):
                run.add(result["custom_id"])
                status, _ = _outcome(result)
                # What expired, or failed for a passing cause, has no answer and is asked again.
                if status == 200 or status in (400, 401, 403, 404, 413, 422):
                    (self._answers if status == 200 else failed)[result["custom_id"]] = path, offset
        self._answers = failed | self._answers
        self._not_run = sorted(path for path, keys in self._last_round.items() if keys.isdisjoint(run))

    def _end_last_round(self) -> None:
        for path in self._last_round:
            path.unlink(missing_ok=True)
        self._last_round, self._not_run = {}, []

    def _write_request(self, key: str, body: dict[str, Any]) -> Path:
        if self._not_run:
            raise RunStopped(
                f"The requests of another job still wait in {', '.join(map(str, self._not_run))}. "
                "Give this job a --batch-dir of its own, or delete those requests to give them up."
            )
        self._end_last_round()
        for part in itertools.count(self._part):
            path = self._folder / f"{self._stem}-{part}.jsonl"
            if part != self._part:
                self._part, self._lines = part, 0
            if not path.exists() or (0 < self._lines < _MOST_REQUESTS and path.stat().st_size < _MOST_BYTES):
                break
        line = json.dumps({"custom_id": key, "method": "POST", "url": "/v1/chat/completions", "body": body})
        with open_private(path, "a") as file:
            file.write(line + "\n")
        self._written[key] = path
        self._lines += 1
        return path


def _holds_requests(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"method": "POST", "url"' in file.read(100)


def _keys(path: Path) -> set[str]:
    with path.open("rb") as file:
        return {found[1].decode() for found in map(_KEY.match, file) if found}


def _results(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each result with its offset. A line that is cut short or is no result answers nothing, so its call waits on."""
    offset = 0
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, KeyError):
                result = json.loads(line)
                if isinstance(result["custom_id"], str) and isinstance(result["response"], dict):
                    yield offset, result
            offset += len(line)


def _outcome(result: dict[str, Any]) -> tuple[int, Any]:
    """The status and the body. vLLM gives a failure's details beside the response, OpenAI inside it."""
    response, error = result["response"], result.get("error")
    status = response.get("status_code", 200)
    return status, response.get("body") or (error if isinstance(error, dict) and "error" in error else {"error": error})
