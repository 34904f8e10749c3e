"""Joins a running Ray cluster, and decides how many workers it has room for."""

import logging
import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import ray

from programs.errors import RunStopped, UsageError

Shape = dict[str, int]
"""What Ray reserves for one worker."""

_CONNECT_SECONDS = 5
_lock = threading.RLock()
_runs: set[object] = set()


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Never starts a cluster. A process has one connection: runs share it, and the caller's own is left open."""
    run = object()
    with _lock:
        if not ray.is_initialized():
            _join(address)
            _runs.add(run)
        elif address not in ("auto", joined := ray.get_runtime_context().gcs_address):
            raise UsageError(f"This process has joined the Ray cluster at {joined}. Name that one, or auto.")
        elif _runs:
            _runs.add(run)
    try:
        yield
    finally:
        with _lock:
            if _runs == {run}:
                ray.shutdown()
            _runs.discard(run)


def _join(address: str) -> None:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto" and not _host_and_port(address):
        raise UsageError("--ray takes auto or the head node's HOST:PORT, on a machine that is a node of the cluster.")
    try:
        if address != "auto" and not answers(address):  # Ray would try a closed port for minutes.
            raise ConnectionError
        # Ray puts the working folder first on its workers' path, where a user's data.py would shadow this package.
        with chdir(Path(__file__).parents[2]):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise RunStopped(
            f"Cannot join the Ray cluster at {address} ({type(error).__name__}). Check with `ray status` that this "
            "machine is one of its nodes, with the same versions of Ray and Python, and its token if it has one."
        ) from None


def answers(address: str) -> bool:
    """Whether the head node takes a connection. Ray's own calls wait for it, and then end the process."""
    with suppress(OSError):
        if place := _host_and_port(address):
            socket.create_connection(place, _CONNECT_SECONDS).close()
            return True
    return False


def _host_and_port(address: str) -> tuple[str, int] | None:
    named = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    return (named[1], int(named[2])) if named and int(named[2]) < 2**16 else None


def worker_shapes(cpus: int) -> list[Shape]:
    """A worker for each free GPU. Without any, one for each `cpus` cores of a node, and one on a smaller node."""
    if gpus := int(ray.available_resources().get("GPU", 0)):
        return [{"num_gpus": 1, "num_cpus": 1}] * gpus
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    shapes = [{"num_cpus": min(cpus, count)} for count in cores if count for _ in range(max(1, count // cpus))]
    if not shapes:
        raise RunStopped("The Ray cluster has no node with a core or a GPU to work on. Start its other nodes first.")
    return sorted(shapes, key=lambda shape: -shape["num_cpus"])  # A small worker must not take a large one's place.
