"""The built-in validator."""

from typing import Any

from programs.errors import Unchecked
from programs.records import Assessment, Case, Error
from programs.screen.document import Document
from programs.screen.encoder import Encoder
from programs.screen.language import is_english
from programs.screen.reading import Reading, read_case
from programs.screen.risk import p_unsafe, risk_level
from programs.taxonomy import Category, Task
from programs.validation.base import BaseValidator

DEFAULT_ENCODER = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_WAY_OUT = "Check it with a language model: --model."


class Screen(BaseValidator):
    """Checks an English output against its source on a CPU, with an NLI encoder and a few clinical rules."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, threshold: float = 0.25) -> None:
        super().__init__(threshold)
        self.encoder = Encoder(str(encoder))

    @property
    def name(self) -> str:
        return f"screen:{self.encoder.name}"

    @property
    def concurrency(self) -> int:
        return 2

    def identity(self) -> dict[str, Any]:
        return super().identity()

    def assess(self, case: Case) -> Assessment:
        reading = self.read(case)
        probability = p_unsafe(reading)
        errors = reading.mismatches
        if not errors and probability >= self.threshold:
            worst = min(reading.claims, key=lambda claim: claim.inference.entailed)
            errors = [
                Error(
                    category=Category.FABRICATED_CLAIM,
                    explanation="The source does not support this.",
                    output_span=worst.passage.span,
                    source_span=worst.evidence.span,
                )
            ]
        return Assessment(risk_level=risk_level(probability), p_unsafe=probability, errors=errors)

    def read(self, case: Case) -> Reading:
        """What the screen observes in a case, before it is weighed. Raises `Unchecked` where it cannot judge."""
        if case.instruction:
            raise Unchecked("custom_instruction", f"The screen cannot follow an instruction. {_WAY_OUT}")
        if case.task == Task.MEDICATION2ANSWER:
            raise Unchecked("needs_knowledge", f"Judging an answer to a question takes medical knowledge. {_WAY_OUT}")
        source, output = Document(case.source), Document(case.output)
        if case.task == Task.BHC2SPANISH or not (is_english(source) and is_english(output)):
            raise Unchecked("not_english", f"The screen reads English only. {_WAY_OUT}")
        return read_case(source, output, case.task, self.encoder)
