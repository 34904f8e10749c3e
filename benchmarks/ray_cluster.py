"""A real Ray cluster on loopback, in a process of its own, that neither reports usage nor looks for a cloud."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",  # The head node would report that reporting is off. This is no URL.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Listens on 127.0.0.1 alone, on any system.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
"""For nodes and drivers alike. Set them before Ray is imported."""


@dataclass(frozen=True)
class LocalCluster:
    address: str
    folder: Path
    """Holds Ray's logs and spill files."""
    process: psutil.Process

    def processes(self, title: str = "") -> list[psutil.Process]:
        """Those of this cluster whose command line begins with `title`."""
        found = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if " ".join(child.cmdline()).startswith(title):
                    found.append(child)
        return found

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in [*self.processes(), self.process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


@contextmanager
def local_cluster(
    nodes: Sequence[Mapping[str, Any]] = ({}, {}), variables: Mapping[str, str] | None = None
) -> Iterator[LocalCluster]:
    """`nodes` holds each node's Ray options; by default a node has one core. `variables` go to the nodes alone."""
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        # Without this file the head node asks the clouds' metadata addresses where it runs, even with reporting off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        hub = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
        environment = (
            os.environ | LOOPBACK | {"HOME": folder, "RAY_TMPDIR": folder, "HF_HOME": hub, **(variables or {})}
        )
        with subprocess.Popen(
            [sys.executable, "-P", __file__, json.dumps(nodes)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stdout
            cluster = LocalCluster(process.stdout.readline().strip(), Path(folder), psutil.Process(process.pid))
            try:
                assert cluster.address.startswith("127.0.0.1:"), "The cluster did not start."
                yield cluster
            finally:
                cluster.kill()


def _hold(nodes: list[dict[str, Any]]) -> None:
    """Runs the nodes until the parent closes the pipe, so that they cannot outlive it."""
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for options in nodes:
        cluster.add_node(include_dashboard=False, no_monitor=True, include_log_monitor=False, **options)
    print(cluster.address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _hold(json.loads(sys.argv[1]))
