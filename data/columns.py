"""Matches a file's column names to what a reader wants."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from programs.errors import UsageError

_LONGEST_NAME = 1000
_HEADING = re.compile(r"[A-Za-z_]{1,40}(?: [A-Za-z]{1,20})?[0-9]?")
_USUAL = re.compile(r"(?:.*[ _])?(?:id|text)|transcript|dialogue|summary|findings|impression|prompt|response", re.I)


@dataclass(frozen=True)
class Column:
    """A column that a reader looks for."""

    role: str
    names: tuple[str, ...]
    """What it may be called. Case, spaces and punctuation do not matter."""
    required: bool = False
    holds: str = ""
    """What it holds, for messages."""
    option: str = ""
    """The option that names it."""
    unless: str = ""
    """Roles, apart by spaces, any of which makes a required column needless."""
    named: bool = False
    """Whether the user named it."""

    def called(self, name: str | None) -> "Column":
        """This column under the user's own name for it, which the file must then have."""
        return Column(self.role, (name,), True, self.holds, self.option, named=True) if name else self


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def match(header: Sequence[str], columns: Iterable[Column], file: str) -> dict[str, int]:
    """The position of each column that the header has, by role."""
    found = {}
    # Any of a file's first rows may be the header, also one that holds megabytes of text.
    spellings = [plain(name) if len(name) <= _LONGEST_NAME else None for name in header]
    for column in columns:
        wanted = set(map(plain, column.names))
        places = [place for place, name in enumerate(spellings) if name in wanted]
        if len(places) > 1 and len(column.names) == 1:
            places = [place for place in places if header[place] == column.names[0]] or places
        if len(places) > 1:
            names = " and ".join(header[place].strip() for place in places)
            way_out = f"Choose with {column.option}, or rename one." if column.option else "Rename one."
            raise UsageError(f"{file} has more than one column for {column.holds}: {names}. {way_out}")
        if places:
            found[column.role] = places[0]
    return found


def absent(roles: Iterable[str], columns: Iterable[Column]) -> list[Column]:
    """The required columns that are not among `roles`."""
    present = set(roles)
    return [
        column for column in columns if column.required and present.isdisjoint([column.role, *column.unless.split()])
    ]


def fits(roles: Collection[str], columns: Iterable[Column]) -> bool:
    """Whether a sheet or a list with these roles is one to read."""
    return bool(roles) and not absent(roles, columns)


class MissingColumns(UsageError):
    @classmethod
    def of(cls, file: str, columns: Iterable[Column], roles: Collection[str], header: Iterable[str]) -> Self:
        """Names every required column that is not among the `roles` which a header has."""
        missing, names = absent(roles, columns), [name.strip() for name in header if name.strip()]
        # In a file with no header the names are a patient's words, and a message may end up in a log.
        if (roles or any(map(_USUAL.fullmatch, names))) and all(map(_HEADING.fullmatch, names)):
            found = f"Found: {', '.join(names)}."
        else:
            found = f"Found {len(names):,} column{'s' * (len(names) != 1)}. A table needs a header that names them."
        lacking = ", nor for ".join(f"{column.holds} ({' or '.join(column.names)})" for column in missing)
        options = " ".join(dict.fromkeys(f"{column.option} NAME" for column in missing if column.option))
        way_out = f"Name yours with {options}." if options else "Add it, or rename a column."
        return cls(f"{file} has no column for {lacking}. {found}\n{way_out}")
