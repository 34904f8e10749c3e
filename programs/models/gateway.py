"""Stands between DSPy and a backend: reuses replies, retries, and drops the options that a server rejects."""

import json
import random
import re
from dataclasses import replace
from typing import Any, Self

import dspy
from dspy import lm15
from dspy._vendor.lm15.serde import request_to_dict, response_from_dict, response_to_dict
from dspy.clients.engines.base import Engine

from programs.errors import RunStopped, Unchecked, Waiting
from programs.models import failures
from programs.models.ledger import Ledger
from programs.models.throttle import Throttle
from programs.records import digest

_OPTIONAL = {
    "temperature": re.compile(r"temperature"),
    "response_format": re.compile(r"response_format|schema|grammar|structured output", re.I),
    "store": re.compile(r"\bstore\b"),
}
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0
_SMALLEST_CONTEXT = 1024


class Gateway:
    """A DSPy engine. It raises only `Unchecked` and `RunStopped`."""

    def __init__(self, backend: Engine, defaults: dict[str, Any], retries: int, address: str | None) -> None:
        self.backend, self.defaults, self.retries, self.address = backend, defaults, retries, address
        self._rejected: frozenset[str] = frozenset()
        self._throttle = Throttle(failures.overloaded)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Optimizers copy programs; connections and weights are shared.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.backend, self.defaults, self.retries, self.address)

    def complete(self, request: lm15.Request) -> lm15.Response:
        """The reply, whose `id` is its key in the store."""
        unset = {name: value for name, value in self.defaults.items() if getattr(request.config, name) is None}
        request = replace(request, config=replace(request.config, **unset))
        ledger = Ledger.current()
        key = digest(request_to_dict(request), self.address, dspy.settings.get("rollout"))
        if ledger.replies and (stored := ledger.replies.reply(key)):
            return response_from_dict(json.loads(stored))
        try:
            response = replace(self._send(request, ledger), id=key)
            _refuse_if_cut(request, response)
            if ledger.replies:
                tokens = response.usage.input_tokens or 0, response.usage.output_tokens or 0
                ledger.replies.add_reply(key, json.dumps(response_to_dict(response)), *tokens)
        except Waiting:
            raise
        except RunStopped as cause:
            ledger.stop(cause)
            raise
        return response

    def _send(self, request: lm15.Request, ledger: Ledger) -> lm15.Response:
        dropped, attempt = self._rejected, 0
        while True:
            without: dict[str, Any] = dict.fromkeys(dropped)
            sent = replace(request, config=replace(request.config, **without)) if dropped else request
            try:
                with self._throttle.slot():
                    ledger.spend()
                    response = self.backend.complete(sent)
                if failures.broken_off(response):
                    raise lm15.ServerError("The reply was broken off.")
            except (Unchecked, RunStopped):
                raise
            except Exception as error:
                failure = failures.classify(error, request.model, self.address)
                if suspects := _suspects(error, failure, sent.config):
                    dropped |= suspects
                    continue
                if attempt >= self._retries_for(error, failure):
                    break
                backoff = _FIRST_PAUSE * 2**attempt * random.uniform(1, 1.5)
                ledger.pause(min(failures.retry_after(error) or backoff, _LONGEST_PAUSE))
                attempt += 1
            else:
                self._rejected |= dropped
                return response
        raise failure  # Outside the handler, so that no traceback chains the server's message.

    def _retries_for(self, error: Exception, failure: Unchecked | RunStopped) -> int:
        if isinstance(failure, RunStopped):
            # A refused connection is cheap to try again; one that timed out has had its wait.
            return min(self.retries, 2) if failures.unreachable(error) and "timed out" not in str(error) else 0
        return 0 if failure.code in ("context_exceeded", "request_rejected") else self.retries


def _suspects(error: Exception, failure: Unchecked | RunStopped, config: lm15.Config) -> set[str]:
    """The options to try without: those that the error names, or all of them after an unexplained rejection."""
    if isinstance(failure, RunStopped) or failure.code not in ("request_rejected", "server_error"):
        return set()
    sent = {name for name in _OPTIONAL if getattr(config, name) is not None}
    named = {name for name in sent if _OPTIONAL[name].search(str(error))}
    return named or (sent if failure.code == "request_rejected" else set())


def _refuse_if_cut(request: lm15.Request, response: lm15.Response) -> None:
    """Some servers shorten a long prompt without a word. No prompt has fewer tokens than words."""
    read = response.usage.input_tokens or 0
    if _SMALLEST_CONTEXT <= read < sum(len((message.text or "").split()) for message in request.messages):
        raise Unchecked(*failures.CONTEXT_EXCEEDED)
