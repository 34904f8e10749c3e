"""Joins a running Ray cluster, and decides how many workers it has room for."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import ray

from programs.errors import RunStopped, UsageError

Shape = dict[str, int]
"""What Ray reserves for one worker."""

_CONNECT_SECONDS = 5


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Never starts a cluster. A connection that the caller has made already is used, and left open."""
    if ray.is_initialized():
        yield
        return
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    named = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if address != "auto" and not (named and int(named[2]) < 2**16):
        raise UsageError("--ray takes auto or the head node's HOST:PORT, on a machine that is a node of the cluster.")
    try:
        if named:  # Ray would try a closed port for minutes.
            socket.create_connection((named[1], int(named[2])), _CONNECT_SECONDS).close()
        # Ray puts the working folder first on its workers' path, where a user's data.py would shadow this package.
        with chdir(Path(__file__).parents[2]):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise RunStopped(
            f"Cannot join the Ray cluster at {address} ({type(error).__name__}). Check with `ray status` that this "
            "machine is one of its nodes, with the same versions of Ray and Python, and its token if it has one."
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def worker_shapes(cpus: int) -> list[Shape]:
    """A worker for each free GPU. Without any, one for each `cpus` cores of a node, and one on a smaller node."""
    if gpus := int(ray.available_resources().get("GPU", 0)):
        return [{"num_gpus": 1, "num_cpus": 1}] * gpus
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    shapes = [{"num_cpus": min(cpus, count)} for count in cores if count for _ in range(max(1, count // cpus))]
    if not shapes:
        raise RunStopped("The Ray cluster has no node with a core or a GPU to work on. Start its other nodes first.")
    return sorted(shapes, key=lambda shape: -shape["num_cpus"])  # A small worker must not take a large one's place.
