"""Hands cases to a cluster's workers, and replaces a worker that dies."""

import json
import math
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from data.cluster.connection import Shape, answers
from data.cluster.job import Job
from data.cluster.seal import Seal
from data.cluster.worker import Outcome, Worker
from programs.errors import RunStopped
from programs.models.ledger import Ledger
from programs.program import Program
from programs.records import Item, Reason, Result, digest

_MOST_IN_FLIGHT = 1024
_TRIES = 3
_POLL_SECONDS = 0.5
_WATCH_SECONDS = 2.0
_LONGEST_WITHOUT_WORKERS = 300.0
_NO_HEAD = "The Ray cluster's head node is gone. Once it is back, the same command goes on from here."
_LOST = Reason(code="connection_lost", message=f"{_TRIES} workers died while they held this case.")


@dataclass(eq=False)
class _Member:
    actor: Any
    shape: Shape


class Crew:
    """Stands in for a program: `result_for` waits until a worker has room, and then for its answer.

    A worker gets cases from when it has loaded the program, so one that Ray cannot place holds nothing up.
    """

    def __init__(self, program: Program, job: Job, shapes: list[Shape], concurrency: int | None) -> None:
        self.concurrency = concurrency or min(program.concurrency * len(shapes), _MOST_IN_FLIGHT)
        self._program, self._seal = program, Seal()
        self._share = math.ceil(self.concurrency / len(shapes))
        self._lock = threading.RLock()
        self._members: set[_Member] = set()
        self._ready: set[_Member] = set()
        self._room: queue.SimpleQueue[_Member] = queue.SimpleQueue()
        """A worker stands here once for each further case that it can take."""
        self._stopped: str | None = None
        self._last_seen = time.monotonic()
        self._deaths, self._most_deaths = 0, 2 * _TRIES * len(shapes)
        self._head = ray.get_runtime_context().gcs_address
        self._sealed_job = self._seal.close(job)
        for shape in shapes:
            self._hire(shape)
        threading.Thread(target=self._watch, daemon=True).start()

    def result_for(self, item: Item) -> Result:
        if item.problem:
            return self._program.result_for(item)
        # The journal keeps a case's replies as one entry, since only the worker learns their keys.
        ledger, key = Ledger.current(), digest("case", item.model_dump(mode="json"))
        earlier = json.loads((ledger.replies and ledger.replies.reply(key)) or "{}")
        outcome = self._send(self._seal.close((item, earlier)), ledger)
        if outcome is None:
            return self._program.result_for(item.model_copy(update={"problem": _LOST}))
        if ledger.replies and (outcome.replies != earlier or outcome.input_tokens):
            ledger.replies.add_reply(key, json.dumps(outcome.replies), outcome.input_tokens, outcome.output_tokens)
        if outcome.result is None:
            raise RunStopped(f"On a worker: {outcome.stopped}")
        return outcome.result

    def close(self) -> None:
        with self._lock:
            self._stopped = self._stopped or "The run is over."
            for member in list(self._members):
                self._lose(member)

    def _send(self, sealed: bytes, ledger: Ledger) -> Outcome | None:
        for _ in range(_TRIES):
            member = self._next_with_room(ledger)
            try:
                answer = self._await(member, member.actor.run.remote(sealed), ledger)
            except RayError:
                self._lose(member)
            else:
                self._deaths = 0
                self._room.put(member)
                return self._seal.open(answer)
        return None

    def _next_with_room(self, ledger: Ledger) -> _Member:
        while True:
            ledger.pause(0)
            if self._stopped:
                raise RunStopped(self._stopped)
            if self._ready:
                self._last_seen = time.monotonic()
            elif time.monotonic() - self._last_seen > _LONGEST_WITHOUT_WORKERS:
                raise RunStopped("The Ray cluster has no room for a worker. The same command goes on from here.")
            with suppress(queue.Empty):
                if (member := self._room.get(timeout=_POLL_SECONDS)) in self._ready:
                    return member

    def _await(self, member: _Member, answer: Any, ledger: Ledger) -> bytes:
        told = False
        while not self._stopped:
            if ledger.stopped and not told:
                member.actor.stop.remote()
                told = True
            with suppress(GetTimeoutError):
                return ray.get(answer, timeout=_POLL_SECONDS)
        raise RunStopped(self._stopped)

    def _watch(self) -> None:
        """A minute after the head node is lost, Ray would exit with 1, which reads as a finding."""
        while not self._stopped and self._head_is_up():
            time.sleep(_WATCH_SECONDS)

    def _head_is_up(self) -> bool:
        if self._stopped != _NO_HEAD and not any(answers(self._head) for _ in range(_TRIES)):
            self._stopped = _NO_HEAD
        return self._stopped != _NO_HEAD

    def _hire(self, shape: Shape) -> None:
        # One thread more than its cases, to hear of a stop.
        options: dict[str, Any] = {"max_concurrency": self._share + 1, "enable_task_events": False, **shape}
        member = _Member(ray.remote(**options)(Worker).remote(), shape)
        self._members.add(member)
        loading = member.actor.load.remote(self._seal.key, self._sealed_job, shape["num_cpus"])
        loading.future().add_done_callback(
            lambda done: threading.Thread(target=self._admit, args=(member, done)).start()
        )

    def _admit(self, member: _Member, loading: Any) -> None:
        if loading.exception():
            self._lose(member)
        elif cause := loading.result():
            self._stopped = f"On a worker: {cause}"
        else:
            self._ready.add(member)
            for _ in range(self._share):
                self._room.put(member)

    def _lose(self, member: _Member) -> None:
        """Every case that a dead worker held reports it; the first has it replaced."""
        with self._lock:
            if member not in self._members:
                return
            self._members.remove(member)
            self._ready.discard(member)
            if self._head_is_up():
                ray.kill(member.actor)
            self._deaths, self._last_seen = self._deaths + 1, time.monotonic()
            if self._deaths >= self._most_deaths:
                self._stopped = self._stopped or (
                    "Ray's workers keep dying. Check that every node has Chartproof with its ray extra, and memory "
                    "for a model in each worker; a higher --ray-cpus makes fewer workers."
                )
            if not self._stopped:
                self._hire(member.shape)
