"""Runs a program over many rows, to an iterator or to a file that the same call resumes."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from data.cases import Stream
from data.cluster import placed
from data.journal import Journal
from data.manifest import RunManifest, file_hash, read_run_manifest
from data.options import Cluster
from data.pool import in_order
from data.results import Format, format_of
from programs.errors import UsageError, Waiting
from programs.models.ledger import Ledger
from programs.private import open_private
from programs.program import Program
from programs.records import Item, Result, source_hash

T = TypeVar("T", bound=Item)
Watch = Callable[[Any, Any], object]
"""Called with each item and its result, in order."""

# A cluster does thousands of short cases while one worker reads a long one.
_CLUSTER_ROUNDS = 32


def run(
    program: Program, items: Iterable[Item], concurrency: int | None = None, *, cluster: Cluster | None = None
) -> Iterator[Any]:
    """The program's result for each case or note, in order. Raises `Waiting` at the end if any waits for a batch."""
    return (result for _, result in run_pairs(program, items, concurrency, cluster=cluster))


def run_pairs(
    program: Program,
    items: Iterable[T],
    concurrency: int | None = None,
    journal: Journal | None = None,
    *,
    cluster: Cluster | None = None,
) -> Generator[tuple[T, Any], None, None]:
    """Each item with its result, taken from the journal where it is already there."""

    def work(numbered: tuple[int, T]) -> Result:
        place, item = numbered
        row = item.row or place
        if journal and (stored := journal.result(row)):
            return program.result_type.model_validate_json(stored)
        result = doer.result_for(item).model_copy(update={"row": row})
        if journal and not result.worth_retrying:
            journal.add_results([_entry(result)])
        return result

    waiting = 0
    ledger = Ledger(journal) if journal else Ledger.current()
    with placed(program, cluster, concurrency) as doer:
        width = concurrency or doer.concurrency
        lookahead = 0 if doer is program else _CLUSTER_ROUNDS * width
        with closing(in_order(work, _numbered(items), width, ledger, lookahead)) as results:
            for (_, item), result in results:
                if result is None:
                    waiting += 1
                else:
                    yield item, result
    if waiting:
        raise Waiting.for_batch(waiting, ledger.requests_files)


def _numbered(items: Iterable[T]) -> Iterator[tuple[int, T]]:
    for place, item in enumerate(items if isinstance(items, Iterable) else [items], 1):
        if not isinstance(item, Item):
            raise UsageError(
                f"A program runs on cases or notes, and this {type(items).__name__} does not hold those. Pass "
                "read_cases(FILE) or read_notes(FILE), or a list of Case(source=…, output=…) or Note.of(text)."
            )
        yield place, item


def survey(program: Program, items: Iterable[Item], format: Format) -> RunManifest:
    """Reads the whole input once, so that a bad file is refused before any work is done."""
    if isinstance(items, Iterator):
        raise UsageError("The input is read more than once: pass a list, or what read_cases or read_notes returns.")
    format.check(item for _, item in _numbered(items))
    trained_on, hasher, seen, count, last = program.training_sources(), hashlib.sha256(), [], 0, 0
    for count, item in _numbered(items):
        if (item.row or count) <= last:
            raise UsageError("Results are joined by row, so the rows must rise. Set `row` to None to number them anew.")
        last = item.row or count
        program.result_type.check_kept(item.kept)
        # A problem's message names the file, which may be renamed between two attempts.
        hasher.update(item.model_dump_json(exclude={"problem": {"message"}}).encode())
        if trained_on and source_hash(item.origin) in trained_on:
            seen.append(last)
    return RunManifest(
        program=program.identity(),
        input_hash=hasher.hexdigest(),
        layout=items.layout.for_manifest() if isinstance(items, Stream) and items.layout else None,
        format=format.name,
        cases=count,
        rows_seen_in_training=seen,
    )


def run_to_file(
    program: Program,
    items: Iterable[Item],
    out: str | Path,
    *,
    concurrency: int | None = None,
    cluster: Cluster | None = None,
    format: Format | None = None,
    on_start: Callable[[RunManifest], object] = lambda manifest: None,
    on_result: Watch = lambda item, result: None,
) -> RunManifest:
    """Writes the results and their manifest. Called again, it keeps what is finished and does the rest."""
    out = Path(out)
    format = format or format_of(out)
    if out.exists() and isinstance(items, Stream) and items.path.exists() and out.samefile(items.path):
        raise UsageError(f"{out} is the input. Choose another name for the results.")
    manifest = survey(program, items, format)
    earlier = own_earlier_run(out, manifest)
    out.parent.mkdir(parents=True, exist_ok=True)
    with Journal(out.with_name(f"{out.name}.journal"), manifest.identity) as journal:
        if earlier and earlier.complete:
            finished = (result for result in format.read(out, program.result_type, items) if not result.worth_retrying)
            journal.add_results(map(_entry, finished))
            journal.tokens = earlier.tokens
        manifest.write(out)
        on_start(manifest)
        counts: Counter[str] = Counter()
        try:
            with (
                open_private(out, encoding=format.encoding, buffering=1) as file,
                closing(run_pairs(program, items, concurrency, journal, cluster=cluster)) as results,
            ):
                write = format.writer(file)
                for item, result in results:
                    write(item, result)
                    counts.update(result.tallies())
                    on_result(item, result)
                os.fsync(file.fileno())  # The journal goes next, so the results must be on the disk.
            manifest.complete, manifest.output_sha256 = True, file_hash(out)
        finally:
            manifest.counts, manifest.tokens = dict(sorted(counts.items())), journal.tokens
            manifest.write(out)
        journal.delete()
    return manifest


def own_earlier_run(out: Path, manifest: RunManifest) -> RunManifest | None:
    """The manifest of the run that `out` holds, if it is this one. Any other file that has content is refused."""
    earlier = read_run_manifest(out)
    if not out.exists() or (out.is_file() and not out.stat().st_size):
        return None
    way_out = "Choose another name, or delete it first."
    if earlier is None:
        raise UsageError(f"{out} exists, and is not the result of a Chartproof run. {way_out}")
    # A run that stopped before it checked anything, as on a mistyped model, leaves nothing to protect.
    if earlier.identity != manifest.identity and (
        earlier.complete or earlier.counts.get("checked", not earlier.counts)
    ):
        differs = "; ".join(manifest.differences(earlier))
        raise UsageError(f"{out} holds the results of another run, which differs in {differs}. {way_out}")
    if earlier.complete and earlier.output_sha256 != file_hash(out):
        raise UsageError(f"{out} was changed after Chartproof wrote it. {way_out}")
    return earlier


def _entry(result: Result) -> tuple[int, bool, str]:
    return result.row, result.status == "checked", result.model_dump_json()
