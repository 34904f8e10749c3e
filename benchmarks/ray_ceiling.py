"""The most cases a second that the driver can read, send, journal and write, with workers that do nothing.

python -m benchmarks.ray_ceiling [--cases 20000] [--characters 3000]
"""

import json
import os
import resource
import tempfile
import time
from pathlib import Path

import click

from benchmarks.lm_throughput import SOURCE
from benchmarks.ray_cluster import LOOPBACK, local_cluster
from data import Cluster, read_cases, run_to_file
from programs.records import Assessment, Case
from programs.taxonomy import RiskLevel
from programs.validation.base import BaseValidator


class Idle(BaseValidator):
    """Costs a worker next to nothing, so that the driver is what is timed."""

    name = "idle"

    def assess(self, case: Case) -> Assessment:
        return Assessment(risk_level=RiskLevel.NONE, p_unsafe=0.05, reasoning="The output restates the main finding.")


def measure(cases: Path, out: Path, cluster: Cluster, concurrency: int) -> str:
    """The pass that reads the input before the run counts. Starting the workers does not."""
    marks: dict[str, tuple[float, float]] = {}

    def mark(name: str) -> None:
        marks[name] = time.perf_counter(), time.process_time()

    mark("start")
    manifest = run_to_file(
        Idle(0.5),
        read_cases(cases),
        out,
        concurrency=concurrency,
        cluster=cluster,
        on_start=lambda _: mark("read"),
        on_result=lambda _, result: mark("last" if "first" in marks else "first"),
    )
    assert manifest.counts["checked"] == manifest.cases
    wall, cpu = (marks["read"][at] - marks["start"][at] + marks["last"][at] - marks["first"][at] for at in (0, 1))
    return (
        f"{concurrency} in flight: {manifest.cases / wall:,.0f} cases a second; the driver spends "
        f"{1000 * cpu / manifest.cases:.2f} ms of CPU a case, and "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB at most"
    )


@click.command(help=__doc__)
@click.option("--cases", "count", default=20_000, show_default=True)
@click.option("--characters", default=3000, show_default=True, help="Of each source. An output has a third of them.")
def main(count: int, characters: int) -> None:
    os.environ.update(LOOPBACK)
    text = (SOURCE * (characters // len(SOURCE) + 1))[:characters]
    with tempfile.TemporaryDirectory() as folder, local_cluster() as nodes:
        cases = Path(folder, "cases.jsonl")
        with cases.open("w") as file:
            for number in range(count):
                print(json.dumps({"source": f"{number}. {text}", "output": text[: characters // 3]}), file=file)
        for concurrency in (64, 1024):
            print(measure(cases, Path(folder, f"{concurrency}.jsonl"), Cluster(nodes.address), concurrency), flush=True)


if __name__ == "__main__":
    main()
