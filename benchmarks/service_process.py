"""`chartproof serve` in a process of its own, on a free port."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Service:
    url: str
    process: subprocess.Popen[bytes]
    log: Path
    """All that it prints."""


@contextmanager
def service(*options: object, environment: Mapping[str, str] | None = None) -> Iterator[Service]:
    command = [sys.executable, "-m", "chartproof", "serve", "--port", "0", *map(str, options)]
    with tempfile.NamedTemporaryFile() as file:
        log, process = Path(file.name), subprocess.Popen(command, stdout=file, stderr=file, env=environment)
        try:
            while not (listening := re.search(r"Listening on (\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            yield Service(listening[1], process, log)
        finally:
            process.kill()
            process.wait()
