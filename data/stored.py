"""Opens a finished run, in whichever format it was stored."""

import filecmp
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

from data.exports import Submission
from data.manifest import read_run_manifest
from data.options import Layout
from data.results import format_of, result_type_of
from programs.correction.records import Correction
from programs.errors import UsageError
from programs.records import Item, RepairVerdict, Result, Verdict
from programs.taxonomy import RiskLevel, Task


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
