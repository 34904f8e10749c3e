"""Loads a student on the best device, and has it read the windows of a case."""

import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
import pydantic

from programs.errors import RunStopped, Unchecked, UsageError
from programs.models.hub import model_folder
from programs.records import Span
from programs.screen.hints import Comparison
from programs.screen.student.layout import Judgement, Logits, Tokens
from programs.screen.student.weights import SHAPE, WEIGHTS, Pretrained, Shape, Weights
from programs.screen.windows import Scope, Window
from programs.screen.wording import Wording

CORES = joblib.cpu_count()
"""Those that this process may use: a container's quota counts."""
LONGEST_WINDOW = 1024
"""Tokens. Prose stays far below it."""


class Answer(NamedTuple):
    """A window, and what the student makes of it."""

    window: Window
    tokens: Tokens
    logits: Logits

    @property
    def risk(self) -> float:
        """The logit that the window shows an unsafe error."""
        return float(
            self.logits.window[Judgement.OMITTED if self.window.scope == Scope.COVERAGE else Judgement.LEVEL_3]
        )

    @property
    def judged(self) -> np.ndarray:
        """The tokens whose marks mean something in a window of this scope."""
        tokens, scope = self.tokens, self.window.scope
        return (tokens.in_output & (scope != Scope.COVERAGE)) | (tokens.in_source & (scope != Scope.EXCERPT))

    def shows(self, span: Span, in_output: bool) -> bool:
        passages = self.window.output if in_output else self.window.source
        return passages[0].span[0] < span[1] and span[0] < passages[-1].span[1]


class Encoder:
    """Loads on first use, and is shared by threads and by copies."""

    def __init__(self, student: Path, name: str | None = None) -> None:
        self.student = student
        try:
            self.shape = Shape.model_validate_json((student / SHAPE).read_bytes())
            self.checksum = sha256((student / WEIGHTS).read_bytes()).hexdigest()[:12]
        except (OSError, pydantic.ValidationError):
            raise UsageError(f"{student} has no readable {SHAPE} and {WEIGHTS}.") from None
        self.name = name or self.shape.encoder
        self._lock = threading.Lock()
        self._loaded: tuple[Wording, Callable[[Tokens], Logits], ThreadPoolExecutor] | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[Path, str]]:
        return type(self), (self.student, self.name)

    def read(self, comparison: Comparison) -> list[Answer]:
        with self._lock:
            wording, engine, cores = self._loaded = self._loaded or self._load()
        worded = [wording.tokens(comparison, window) for window in comparison.windows]
        if max(len(tokens.ids) for tokens in worded) > LONGEST_WINDOW:
            raise Unchecked("too_long", "A passage is too long for the screen's encoder. Check it with --model.")
        answers = list(map(Answer, comparison.windows, worded, cores.map(engine, worded)))
        if not all(np.isfinite(logits).all() for answer in answers for logits in answer.logits):
            raise Unchecked("unreadable_reply", "The screen's student gave a score that is not a number.")
        return answers

    def _load(self) -> tuple[Wording, Callable[[Tokens], Logits], ThreadPoolExecutor]:
        pretrained = Pretrained(model_folder(self.name))
        weights = Weights(self.student, self.shape, pretrained)
        engine: Callable[[Tokens], Logits]
        try:
            if _has_gpu():
                from programs.screen.student.network import TorchEngine

                engine = TorchEngine(weights, "cuda")
            else:
                from programs.screen.student.graph import CpuEngine

                engine = CpuEngine(weights)
        except KeyError as error:
            raise RunStopped(f"The weights of {self.name} or of {self.student} lack {error}.") from error
        return Wording(pretrained.folder), engine, ThreadPoolExecutor(CORES)


def _has_gpu() -> bool:
    """Importing torch takes seconds, so it is asked only where NVIDIA's driver is installed."""
    if not shutil.which("nvidia-smi"):
        return False
    import torch

    return torch.cuda.is_available()
