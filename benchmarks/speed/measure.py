"""Runs one row in a process of its own, and gives its seconds and its peak memory in MB."""

import http.client
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import click

from benchmarks.service_process import service
from benchmarks.speed.features import FEATURES, MODEL, Row

_CLIENTS = 32
_FIELDS = "source", "output", "task", "note"
_ROOT = Path(__file__).parents[2]


def measure(row: Row, folder: Path, url: str) -> tuple[float, float]:
    """Rows of one size share their input. Another process writes it, since a child's peak starts at this one's."""
    feature, folder = FEATURES[row.feature], folder / f"{row.cases}x{row.words}"
    folder.mkdir(exist_ok=True)
    if not (folder / feature.file).exists():
        _python(folder, "-m", "benchmarks.speed.inputs", feature.file, str(row.cases), str(row.words))
    if row.interface == "http":
        return _served(folder / feature.file, f"/{row.feature}", url)
    text = feature.command if row.interface == "cli" else feature.python
    text = text.replace("URL", url).replace("OUT", f"{row.feature}-{row.interface}-{row.size}")
    if row.interface == "cli":
        return _python(folder, "-m", "chartproof", row.feature, *shlex.split(text))
    return _python(folder, "-c", f"import data, finetune, optimizers, programs; {text}")


def _python(folder: Path, *arguments: str) -> tuple[float, float]:
    log, environment = folder / "log.txt", os.environ | {"PYTHONPATH": str(_ROOT)}
    with log.open("w") as file:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=file, stderr=file)
        peak = _peak_at_exit(process)
    if process.returncode:
        raise click.ClickException(f"{shlex.join(arguments)} ended with {process.returncode}:\n{log.read_text()}")
    return time.perf_counter() - start, peak


def _served(file: Path, route: str, url: str) -> tuple[float, float]:
    """The time is that of the requests alone, and the memory the service's."""
    cases = [json.loads(line) for line in file.read_text().splitlines()]
    bodies = [json.dumps({name: case[name] for name in _FIELDS if name in case}).encode() for case in cases]
    with service(*MODEL.replace("URL", url).split(), "--max-bytes", max(map(len, bodies))) as served:

        def client(number: int) -> None:
            with closing(http.client.HTTPConnection(urlsplit(served.url).netloc, timeout=600)) as link:
                for body in bodies[number::_CLIENTS]:
                    link.request("POST", route, body, {"Content-Type": "application/json"})
                    if (reply := json.load(link.getresponse())).get("status") != "checked":
                        raise click.ClickException(f"{route} answered {reply}")

        start = time.perf_counter()
        with ThreadPoolExecutor(_CLIENTS) as clients:
            list(clients.map(client, range(_CLIENTS)))
        seconds = time.perf_counter() - start
        served.process.kill()
        return seconds, _peak_at_exit(served.process)


def _peak_at_exit(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss * 1024 / 1e6  # Linux counts it in KiB.
