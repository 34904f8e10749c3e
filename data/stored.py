"""Opens a finished run, in whichever format it was stored."""

import filecmp
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

from data.columns import Column
from data.exports import Submission
from data.manifest import read_run_manifest
from data.options import Layout
from data.results import format_of, result_type_of
from data.table import has_columns
from programs.correction.records import Correction
from programs.errors import UsageError
from programs.records import Item, RepairVerdict, Result, Verdict
from programs.taxonomy import RiskLevel, Task

# Each set is taken whole or not at all: labels may have the ids and no texts.
_COLUMN_SETS = ("source_column", "output_column", "note_column"), ("id_column",), ("task_column",)
_MARKS_OF_EXPORT = "review", "row", "case_hash"


class Outcome(NamedTuple):
    """What joining and scoring need of a verdict, in a tenth of its memory."""

    row: int
    case_hash: str
    id: str | None
    task: Task
    status: str
    risk_level: RiskLevel | None
    p_unsafe: float | None
    needs_review: bool

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        return cls._make(_outcome_fields(verdict))


_outcome_fields = attrgetter(*Outcome._fields)


class StoredRun:
    """A results file and its manifest, if it has one. A run that is not complete is refused."""

    def __init__(self, file: str | Path) -> None:
        self.path = Path(file)
        self.manifest = read_run_manifest(self.path)
        if self.manifest and not self.manifest.complete:
            raise UsageError(f"The run behind {self.path} is not complete. Finish it with the command that began it.")
        submission = self.manifest.format == Submission.name if self.manifest else self.path.suffix.lower() == ".txt"
        self.format = Submission() if submission else format_of(self.path)
        self.kind = Correction if submission else result_type_of(self.path)

    def layout_for(self, layout: Layout | None, *files: str | Path) -> Layout:
        """`layout`, filled in with the columns that the run was told, where `files` have them."""
        given, told = layout or Layout(), (self.manifest and self.manifest.layout) or {}

        def has(file: str | Path, names: Iterable[str]) -> bool:
            return has_columns(file, [Column(name, (name,), True) for name in names], given.encoding, given.sheet)

        found: dict[str, Any] = {}
        for options in _COLUMN_SETS:
            if names := {option: told[option] for option in options if option in told and not getattr(given, option)}:
                # The review page exports under the standard names, whatever the input's were.
                own = [file for file in files if Path(file).suffix != ".jsonl" or not has(file, _MARKS_OF_EXPORT)]
                if own and all(has(file, names.values()) for file in own):
                    found |= names
        return replace(given, **found)

    def refuse_as_truth(self, labels: str | Path, layout: Layout | None) -> None:
        """A results file has a `risk_level` column, and would pass for perfect labels of itself."""
        own_level = self.kind is not Verdict or (layout and layout.label_column) in (None, "risk_level")
        if own_level and Path(labels).is_file() and filecmp.cmp(self.path, labels, shallow=False):
            raise UsageError(
                f"{labels} holds these same results, which agree with themselves. Give a person's grades as --labels, "
                "or name the column that holds them with --label-column."
            )

    def read(self, items: Iterable[Item] = ()) -> Iterator[Any]:
        """Its verdicts or corrections. A shared-task submission can be read only beside its notes, the `items`."""
        return self.format.read(self.path, self._record_type(), items)

    def results(self, items: Iterable[Item] = ()) -> list[Any]:
        return list(self.read(items))

    def outcomes(self) -> list[Outcome]:
        """Those of a run of verdicts."""
        return list(map(Outcome.of, self.read()))

    def _record_type(self) -> type[Result]:
        if self.manifest and "repair" in self.manifest.program:
            return RepairVerdict
        if self.kind is Verdict and not self.manifest:
            # Only a proposal then tells a run that repairs from one that carries the user's columns of those names.
            with suppress(UsageError):
                if sum(verdict.repair is not None for verdict in self.format.read(self.path, RepairVerdict)):
                    return RepairVerdict
        return self.kind
