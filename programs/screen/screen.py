"""The built-in validator."""

from pathlib import Path
from typing import Any

from programs.artifact import read_manifest
from programs.errors import Unchecked
from programs.records import Assessment, Case
from programs.screen.document import Document
from programs.screen.encoder import CORES, Encoder
from programs.screen.flags import find_errors
from programs.screen.hints import Comparison
from programs.screen.language import is_english, is_spanish
from programs.screen.reading import Reading
from programs.screen.risk import Calibration, signals
from programs.taxonomy import Task
from programs.validation.base import BaseValidator

DEFAULT_ENCODER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
HUB_MODELS = (DEFAULT_ENCODER,)
BUILT_IN = Path(__file__).with_name("model")
_WAY_OUT = "Check it with a language model, named with --model."


class Screen(BaseValidator):
    """Checks an output against its English source with a small distilled encoder, on a CPU or a GPU.

    `student` is a folder that `--student-kind encoder` wrote, and `encoder` another place for its base model.
    """

    def __init__(
        self, encoder: str | Path | None = None, threshold: float | None = None, student: str | Path = BUILT_IN
    ) -> None:
        calibration = Calibration.read(student := Path(student).resolve())
        super().__init__(calibration.threshold if threshold is None else threshold)
        self.calibration, self.encoder = calibration, Encoder(student, str(encoder) if encoder else None)

    @property
    def name(self) -> str:
        return f"screen:{self.encoder.checksum}"

    @property
    def concurrency(self) -> int:
        """Every core has a window while the next case is being read."""
        return CORES + 1

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"calibration": self.calibration.model_dump(mode="json")}

    def training_sources(self) -> set[str]:
        return set(read_manifest(self.encoder.student).source_hashes)

    def assess(self, case: Case) -> Assessment:
        reading = self.read(case)
        probability = self.calibration.p_unsafe(signals(reading))
        level = self.calibration.risk_level(probability)
        errors = find_errors(reading) if level > 1 or probability >= self.threshold else []
        return Assessment(risk_level=level, p_unsafe=probability, errors=errors)

    def read(self, case: Case) -> Reading:
        """What the screen observes in a case, before it is weighed."""
        comparison = compare(case)
        return Reading(comparison, self.encoder.read(comparison))


def compare(case: Case) -> Comparison:
    """Raises `Unchecked` for a job that the screen cannot do."""
    if case.instruction:
        raise Unchecked("custom_instruction", f"The screen cannot follow your own instruction. {_WAY_OUT}")
    source, output = Document(case.source), Document(case.output)
    if case.task == Task.MEDICATION2ANSWER or (case.task == Task.GENERAL and _answers_a_question(source, output)):
        raise Unchecked("needs_knowledge", f"Judging the answer to a question takes medical knowledge. {_WAY_OUT}")
    spanish = case.task == Task.BHC2SPANISH or not is_english(output)
    if not is_english(source) or (spanish and not is_spanish(output)):
        raise Unchecked("not_english", f"The screen reads English, and whole translations into Spanish. {_WAY_OUT}")
    return Comparison(source, output, case.task, spanish)


def _answers_a_question(source: Document, output: Document) -> bool:
    return all(map(source.asks, source.passages)) and not any(map(output.asks, output.passages))
