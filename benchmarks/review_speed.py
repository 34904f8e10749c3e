"""Times writing, opening and grading the review page, on an invented run."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from benchmarks.browser import chromium
from benchmarks.invented_run import write_run

_PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def timed(name: str, work: Callable[[], object], runs: int) -> None:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(f"{name}: median {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f}, {runs} runs)")


def chartproof(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "chartproof", *arguments], check=True, capture_output=True)


@click.command(help=__doc__)
@click.option("--cases", default=10_000)
@click.option("--words", default=300, help="In each source. An output has a third as many.")
def main(cases: int, words: int) -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        results, inputs = write_run(Path(folder), cases, words)
        out = Path(folder) / "review.html"
        timed("write", partial(chartproof, "report", results, "--cases", inputs, "-o", out), 1)
        print(f"{out.stat().st_size / 1e6:.0f} MB, Chromium {browser.version}")
        tab = browser.new_page()

        def open_page() -> None:
            tab.goto("about:blank")
            tab.goto(out.as_uri())
            tab.wait_for_selector("#case h2")
            tab.evaluate(_PAINTED)

        def grade() -> None:
            tab.keyboard.press("3")
            tab.evaluate(_PAINTED)

        timed("open, until the first case is painted", open_page, 5)
        timed("grade, until the next case is painted", grade, 20)


if __name__ == "__main__":
    main()
