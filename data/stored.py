"""Opens a finished run, in whichever format it was stored."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from data.exports import Submission
from data.manifest import read_run_manifest
from data.results import format_of, result_type_of
from programs.correction.records import Correction
from programs.errors import UsageError
from programs.records import Item, RepairVerdict, Verdict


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

    def results(self, items: Iterable[Item] = ()) -> list[Any]:
        """Its verdicts or corrections. A shared-task submission can be read only beside its notes, the `items`."""
        if self.manifest and "repair" in self.manifest.program:
            return list(self.format.read(self.path, RepairVerdict))
        if self.kind is Verdict and not self.manifest:
            # Only a proposal then tells a run that repairs from one that carries the user's columns of those names.
            with suppress(UsageError):
                verdicts = list(self.format.read(self.path, RepairVerdict))
                if any(verdict.repair for verdict in verdicts):
                    return verdicts
        return list(self.format.read(self.path, self.kind, items))
