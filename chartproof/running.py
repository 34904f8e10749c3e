"""Runs a program for a command: to a file, a terminal or a pipe, with a progress bar."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console, RenderableType
from rich.progress import MofNCompleteColumn, Progress

from data.manifest import RunManifest
from data.options import Cluster
from data.results import Format, JsonLines
from data.runner import run_pairs, run_to_file, survey
from programs.errors import RunStopped, Waiting
from programs.program import Program
from programs.records import Item, Reason, Result

View = Callable[[Any, Any], RenderableType | None]
"""What a person sees of an item and its result; None for a case that is not flagged."""


class Finished(NamedTuple):
    manifest: RunManifest
    reasons: list[tuple[int, Reason]]
    """The first row that is unchecked under each code, with its reason."""


def run_and_show(
    program: Program,
    items: Iterable[Item],
    out: Path | None,
    format: Format | None,
    concurrency: int | None,
    view: View,
    cluster: Cluster | None = None,
) -> Finished:
    """With `out`, patient text goes only there. Without it, a terminal gets the view and a pipe gets the records."""
    on_screen = out is None and sys.stdout.isatty()
    if isinstance(sys.stdout, TextIOWrapper) and not on_screen:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # Records are the same bytes in any locale.
    console = Console(stderr=not on_screen)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    hidden = not console.is_terminal or (on_screen and format is not None)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        bar = progress.add_task("Checking", total=None)
        reasons: dict[str, tuple[int, Reason]] = {}

        def note(_: Item, result: Result) -> None:
            if result.reason:
                reasons.setdefault(result.reason.code, (result.row, result.reason))
            progress.advance(bar)

        if out:
            try:
                manifest = run_to_file(
                    program,
                    items,
                    out,
                    concurrency=concurrency,
                    cluster=cluster,
                    format=format,
                    on_start=lambda manifest: progress.update(bar, total=manifest.cases),
                    on_result=note,
                )
            except Waiting:
                raise
            except RunStopped as cause:
                raise RunStopped(f"{cause}\nFinished work is kept, and the same command resumes {out}.") from None
            return Finished(manifest, list(reasons.values()))
        manifest = survey(program, items, format or JsonLines())
        progress.update(bar, total=manifest.cases)
        write = (format or JsonLines()).writer(sys.stdout)
        counts: Counter[str] = Counter()
        with closing(run_pairs(program, items, concurrency, cluster=cluster)) as results:
            for item, result in results:
                if format or not on_screen:
                    write(item, result)
                    sys.stdout.flush()
                elif shown := view(item, result):
                    console.print(shown)
                counts.update(result.tallies())
                note(item, result)
        return Finished(manifest.model_copy(update={"complete": True, "counts": counts}), list(reasons.values()))
