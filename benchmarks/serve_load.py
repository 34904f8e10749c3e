"""Holds 32 clients on the service for a minute, beside the command line on the same cases.

python -m benchmarks.serve_load path/to/cases.csv   # the built-in screen
python -m benchmarks.serve_load --mock              # a mock language model with 200 ms of latency
"""

import http.client
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from benchmarks.lm_server import serving
from benchmarks.lm_throughput import cases as mock_cases
from benchmarks.service_process import service
from data import read_cases
from programs.records import Case
from programs.taxonomy import Task

CLIENTS = 32
# Long dialogues would fill the minute with a few cases, and the screen declines the other two.
_LEFT_OUT = Task.DIALOGUE2NOTE, Task.MEDICATION2ANSWER, Task.BHC2SPANISH
_FIELDS = {"id", "source", "output", "task"}


@dataclass(frozen=True)
class Reply:
    case: Case
    status: int
    verdict: dict[str, Any]
    seconds: float


def load(url: str, cases: Sequence[Case], seconds: float) -> tuple[list[Reply], float]:
    """Each client sends its next case as soon as it has a reply. Gives the replies in order, and the time taken."""
    numbers, start = itertools.count(), time.perf_counter()

    def client(_: int) -> list[Reply]:
        replies = []
        with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)) as link:
            while (sent := time.perf_counter()) < start + seconds:
                number = next(numbers)
                case = cases[number % len(cases)].model_copy(update={"id": str(number)})
                body = case.model_dump_json(include=_FIELDS).encode()
                link.request("POST", "/validate", body, {"Content-Type": "application/json"})
                reply = link.getresponse()
                replies.append(Reply(case, reply.status, json.load(reply), time.perf_counter() - sent))
        return replies

    with ThreadPoolExecutor(CLIENTS) as clients:
        replies = list(itertools.chain.from_iterable(clients.map(client, range(CLIENTS))))
    return sorted(replies, key=lambda reply: int(reply.case.id or 0)), time.perf_counter() - start


def command_line(cases: Iterable[Case], options: Sequence[str]) -> tuple[list[dict[str, Any]], float]:
    """The verdicts, and the time from a first short case's verdict to the last, which leaves the start-up out."""
    first = Case(source="The wound is healing well.", output="The wound is healing.")
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl", encoding="utf-8") as file:
        file.writelines(case.model_dump_json(include=_FIELDS) + "\n" for case in (first, *cases))
        file.flush()
        command = [sys.executable, "-m", "chartproof", "validate", file.name, *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            lines = [(line, time.perf_counter()) for line in process.stdout or ()]
    return [json.loads(line) for line, _ in lines[1:]], lines[-1][1] - lines[0][1]


def is_crossed(reply: Reply, expected: dict[str, Any]) -> bool:
    """Whether it is not the command line's verdict on the case that this client sent."""
    same = all(reply.verdict.get(name) == expected[name] for name in ("id", "case_hash", "status", "risk_level"))
    return not same or abs((reply.verdict["p_unsafe"] or 0) - (expected["p_unsafe"] or 0)) > 1e-3


@click.command(help=__doc__)
@click.argument("path", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--mock", is_flag=True)
@click.option("--seconds", default=60.0, show_default=True)
def main(path: Path | None, mock: bool, seconds: float) -> None:
    if not path and not mock:
        raise click.UsageError("Name a file of cases, or --mock.")
    found = read_cases(path) if path else (Case.model_validate(case) for case in mock_cases(1000))
    cases = [case for case in found if case.task not in _LEFT_OUT]
    random.Random(0).shuffle(cases)
    with ExitStack() as stack:
        options = []
        if mock:  # 32 clients keep 32 calls in flight, so the command line gets as many.
            options = [
                "--model=openai/mock",
                f"--api-base={stack.enter_context(serving(0.2))}",
                f"--concurrency={CLIENTS}",
            ]
        with service(*options) as served:
            replies, elapsed = load(served.url, cases, seconds)
        verdicts, alone = command_line((reply.case for reply in replies), options)
    failed = sum(reply.status != 200 for reply in replies)
    crossed = sum(reply.status == 200 and is_crossed(reply, own) for reply, own in zip(replies, verdicts, strict=True))
    unchecked = sum(reply.verdict.get("status") == "unchecked" for reply in replies)
    waits = statistics.quantiles([reply.seconds for reply in replies], n=20)
    print(f"{len(replies):,} replies in {elapsed:.0f} s: {failed} failed, {crossed} crossed, {unchecked} unchecked")
    print(f"Wait: median {waits[9]:.2f} s, 95th percentile {waits[18]:.2f} s")
    print(f"Cases a second: service {len(replies) / elapsed:.2f}, command line {len(replies) / alone:.2f}")
    print(f"The service runs at {alone / elapsed:.0%} of the command line's speed")


if __name__ == "__main__":
    main()
