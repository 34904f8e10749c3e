"""A model directory: plain copies of models with their revisions and checksums, for a machine with no network."""

import functools
import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import pydantic
from pydantic import Field

from programs.errors import RunStopped, UsageError
from programs.records import Record, digest

INDEX = "models.json"


class Entry(Record):
    folder: str = Field(pattern=r"^\w[\w.@-]*$")
    revision: str | None
    """The hub's commit; null for a model that was copied from a folder."""
    sha256: dict[str, str]
    """By file name."""


class Index(Record):
    format_version: int = 1
    models: dict[str, Entry]
    """By the name that asks for them."""


class Shelf:
    """Reading writes nothing, so the directory may be read-only."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser()

    def entries(self) -> dict[str, Entry]:
        try:
            return Index.model_validate_json((self.path / INDEX).read_bytes()).models
        except (OSError, pydantic.ValidationError):
            raise UsageError(
                f"{self.path} is not a model directory: it has no readable {INDEX}. Fill one with chartproof fetch."
            ) from None

    def folder(self, name: str) -> Path:
        """The folder of `id` or `id@revision`, once its files have matched their checksums."""
        entry = self._find(name)
        if faults := self._faults(entry):
            raise RunStopped(
                f"The copy of {name} in {self.path} is not as it was fetched: see {', '.join(faults)}. "
                "Copy the directory again, or run chartproof fetch again."
            )
        return self.path / entry.folder

    def add(self, name: str, files: Sequence[Path], revision: str | None) -> Entry:
        """Copies a model in, unless a sound copy is there. The index is written last, so a kill leaves it true."""
        entries = self.entries() if (self.path / INDEX).exists() else {}
        sha256 = {path.name: _checksum(path) for path in files}
        stem = re.sub(r"[^\w.-]+", "--", name.partition("@")[0]).strip(".-")
        entry = Entry(folder=f"{stem or 'model'}@{(revision or digest(sha256))[:12]}", revision=revision, sha256=sha256)
        folder, sources = self.path / entry.folder, {path.name: path for path in files}
        folder.mkdir(parents=True, exist_ok=True)
        for fault in self._faults(entry):
            (folder / fault).unlink(missing_ok=True)
            if fault in sources:
                shutil.copyfile(sources[fault], folder / fault)
        Index(models=entries | {name: entry}).write_json(self.path / INDEX)
        return entry

    def _find(self, name: str) -> Entry:
        entries = self.entries()
        if name in entries:
            return entries[name]
        hub_id, _, revision = name.partition("@")
        fitting = {
            entry.folder: entry
            for other, entry in entries.items()
            if other.partition("@")[0] == hub_id and revision in ("", entry.revision)
        }
        if len(fitting) != 1:
            raise RunStopped(
                f"{self.path} holds {', '.join(entries) or 'no model'}, but not {name}. "
                "Add it with chartproof fetch on a machine that has a network."
            )
        return fitting.popitem()[1]

    def _faults(self, entry: Entry) -> list[str]:
        """Files that are missing, changed or added: a loader would read an added one too."""
        files = [path for path in (self.path / entry.folder).glob("[!.]*") if path.is_file()]
        found = {path.name: _checksum(path) for path in files}
        return sorted({name for name, _ in found.items() ^ entry.sha256.items()})


def _checksum(path: Path) -> str:
    status = path.stat()
    return _hash_once(path.resolve(), status.st_size, status.st_ctime_ns)


@functools.cache
def _hash_once(path: Path, *_state: int) -> str:
    """One run asks for a model's folder several times, and the weights can be gigabytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
