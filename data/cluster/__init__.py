"""Runs a program's calls on Ray. Reading, the journal and writing stay in the process that started the run."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from data.options import Cluster
from programs.errors import require_extra
from programs.program import Program

if TYPE_CHECKING:
    from data.cluster.crew import Crew

_BEFORE_IMPORT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # A call made after the connection has ended would start a new cluster.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would copy the working folder to every node.
}


@contextmanager
def placed(program: Program, cluster: Cluster | None, concurrency: int | None) -> Iterator["Program | Crew"]:
    """What gives each item's result: the program itself, or workers that hold a copy of it."""
    if cluster is None or cluster.ray is None:
        yield program
        return
    require_extra("ray", "ray", "cryptography")
    os.environ.update(_BEFORE_IMPORT)
    from data.cluster.connection import connected, worker_shapes
    from data.cluster.crew import Crew
    from data.cluster.job import Job

    job = Job.of(program)
    with connected(cluster.ray), closing(Crew(program, job, worker_shapes(cluster.ray_cpus), concurrency)) as crew:
        yield crew
