"""Carries a program to another machine, and makes sure that it is the same program there."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

import cloudpickle
import dspy

from programs.errors import RunStopped
from programs.models.options import MODEL_DIR
from programs.program import Program
from programs.records import digest

# The variables that say where text goes and where models come from. Keys are not among them: each node has its own.
_PLACES = re.compile(rf"\w+_(API_BASE|BASE_URL|API_VERSION|REGION_NAME)|VERTEX(AI)?_(PROJECT|LOCATION)|{MODEL_DIR}")


@dataclass(frozen=True)
class Job:
    pickled: bytes
    """Opened only once the variables are set, since a model's client reads them as it is built."""
    identity: str
    variables: dict[str, str]
    folder: Path

    @classmethod
    def of(cls, program: Program) -> Self:
        return cls(cloudpickle.dumps((program, dspy.settings.lm)), _identity(program), _places(), Path.cwd())

    def unpack(self) -> Program:
        """Sets this process up as the one that started the run, and gives the program."""
        for name in _places().keys() - {MODEL_DIR}:
            del os.environ[name]
        os.environ.update(self.variables)
        with suppress(OSError):
            os.chdir(self.folder)
        program, lm = cloudpickle.loads(self.pickled)
        dspy.configure(lm=lm)
        if _identity(program) != self.identity:
            raise RunStopped("The program differs on this node. Install the same Chartproof and models on every node.")
        return program


def _identity(program: Program) -> str:
    return digest(version("chartproof"), program.identity())


def _places() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if value and _PLACES.fullmatch(name)}
