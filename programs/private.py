"""Creates the files that hold or concern patient text."""

import os
from pathlib import Path
from typing import Literal, TextIO


def open_private(path: Path, mode: Literal["w", "a"] = "w", encoding: str = "utf-8", buffering: int = -1) -> TextIO:
    """A text file to write, with line ends as given. Only its owner can read a new one; an old one keeps its mode."""
    return open(path, mode, buffering, encoding, newline="", opener=lambda name, flags: os.open(name, flags, 0o600))
