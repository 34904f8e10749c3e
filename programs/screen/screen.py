"""The built-in validator."""

from typing import Any

from programs.errors import Unchecked
from programs.records import Assessment, Case
from programs.screen.document import Document
from programs.screen.encoder import Encoder
from programs.screen.flags import all_errors
from programs.screen.language import is_english
from programs.screen.reading import Reading, read_case
from programs.screen.risk import calibration, signals
from programs.taxonomy import Task
from programs.validation.base import BaseValidator

DEFAULT_ENCODER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
HUB_MODELS = (DEFAULT_ENCODER,)
DEFAULT_THRESHOLD = calibration().threshold
_WAY_OUT = "Check it with a language model, named with --model."


class Screen(BaseValidator):
    """Checks an English output against its source on a CPU, with an NLI encoder and a few clinical rules."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, threshold: float = DEFAULT_THRESHOLD) -> None:
        super().__init__(threshold)
        self.encoder = Encoder(str(encoder))

    @property
    def name(self) -> str:
        return f"screen:{self.encoder.name}"

    @property
    def concurrency(self) -> int:
        """One case is in the encoder while the next is being read."""
        return 2

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"calibration": calibration().model_dump(mode="json")}

    def assess(self, case: Case) -> Assessment:
        reading = self.read(case)
        probability = calibration().p_unsafe(signals(reading))
        level = calibration().risk_level(probability)
        errors = all_errors(reading) if level > 1 or probability >= self.threshold else []
        return Assessment(risk_level=level, p_unsafe=probability, errors=errors)

    def read(self, case: Case) -> Reading:
        """What the screen observes in a case, before it is weighed. Raises `Unchecked` where it cannot judge."""
        if case.instruction:
            raise Unchecked("custom_instruction", f"The screen cannot follow your own instruction. {_WAY_OUT}")
        source, output = Document(case.source), Document(case.output)
        if case.task == Task.MEDICATION2ANSWER or (case.task == Task.GENERAL and _answers_a_question(source, output)):
            raise Unchecked("needs_knowledge", f"Judging the answer to a question takes medical knowledge. {_WAY_OUT}")
        if case.task == Task.BHC2SPANISH or not (is_english(source) and is_english(output)):
            raise Unchecked("not_english", f"The screen reads English only. {_WAY_OUT}")
        return read_case(source, output, case.task, self.encoder)


def _answers_a_question(source: Document, output: Document) -> bool:
    return all(map(source.asks, source.passages)) and not any(map(output.asks, output.passages))
