"""MedVAL-4B in the field layout that it was trained on, and the choice of a validator for a model."""

import re
from pathlib import Path
from typing import Any

import dspy
from dspy.adapters.base import Prompt

from programs import artifact
from programs.errors import Unchecked, UsageError
from programs.models.adapter import Signature, StrictAdapter, without_thinking
from programs.models.prompted import Prompted
from programs.records import Assessment, Case
from programs.taxonomy import Category, RiskLevel
from programs.validation.base import BaseValidator
from programs.validation.signature import RUBRIC, Finding, Level
from programs.validation.student import Student
from programs.validation.validator import REVIEW_THRESHOLD, Validator

_MODEL = re.compile(r"medval[-_:]?4b", re.I)
_MARKER = re.compile(r"^[ \t]*\[\[ ## (\w+) ## \]\]", re.M)
# This layout pastes text as it is, so a space breaks up whatever would read as a marker or a Qwen control token.
_STRUCTURE = re.compile(r"\[(?=\[\s*##)|<(?=\||/?(?:think|tool_))")
_ERROR = re.compile(r"^[^\w\n]*Error \d+\W*?:\**", re.M | re.I)
_NO_ERROR = re.compile(r"\W*(none\W*)?", re.I)
_QUOTED = re.compile(r"[\"“]([^\"“”\n]+)[\"”]|(?<!\w)['‘](.{1,1000}?)['’](?!\w)")
CATEGORY_NAME = re.compile("|".join(name.replace("_", "[ _]") for name in Category if name != Category.OTHER), re.I)


class MedVALLayout(dspy.Signature):
    __doc__ = f"{RUBRIC}\nThe source is called the reference, and the output the candidate."

    instruction: str = dspy.InputField(desc="What the AI was asked to write.")
    reference: str = dspy.InputField(desc="What the AI was given.")
    candidate: str = dspy.InputField(desc="What the AI wrote.")
    reasoning: str = dspy.OutputField(desc="Your comparison of the two.")
    errors: str = dspy.OutputField(
        desc="One line for each error, as `Error 1: ...`, that names its category and quotes the words; or `None`. "
        f"Categories: {', '.join(name.replace('_', ' ') for name in Category)}."
    )
    risk_level: Level = dspy.OutputField(desc="1, 2, 3 or 4.")


class MarkerAdapter(StrictAdapter):
    """Writes the markers of DSPy's `ChatAdapter`, and reads them strictly."""

    def response_format(self, signature: Signature) -> None:
        return None

    def format(self, signature: Signature, demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        inert = {name: _STRUCTURE.sub(r"\g<0> ", text) for name, text in inputs.items()}
        return dspy.ChatAdapter().format(signature, demos, inert)

    def parse(self, signature: Signature, completion: str) -> dict[str, Any]:
        _, *parts = _MARKER.split(without_thinking(completion))
        names, texts = parts[::2], [text.strip() for text in parts[1::2]]
        expected = list(signature.output_fields)
        if names not in (expected, [*expected, "completed"]):
            raise Unchecked("unreadable_reply", f"The model's reply does not give {', '.join(expected)} once each.")
        answer: dict[str, Any] = dict(zip(expected, texts, strict=False))
        if not re.fullmatch("[1-4]", answer["risk_level"]):
            raise Unchecked("unreadable_reply", "The model's reply has no valid risk_level.")
        return answer | {"risk_level": int(answer["risk_level"])}


class MedVALValidator(BaseValidator, Prompted):
    """Runs the MedVAL authors' model. It states no probability, so its level alone decides on review."""

    kind = "medval"
    adapter = MarkerAdapter()

    def __init__(self, lm: dspy.BaseLM | None = None, threshold: float = REVIEW_THRESHOLD) -> None:
        super().__init__(threshold)
        self.lm = lm
        self.validate = dspy.Predict(MedVALLayout)

    def assess(self, case: Case) -> Assessment:
        with self.asking():
            answer = self.validate(instruction=case.assignment, reference=case.source, candidate=case.output)
        lines = [line.strip() for line in _ERROR.split(answer.errors) if not _NO_ERROR.fullmatch(line)]
        return Assessment(
            risk_level=RiskLevel(answer.risk_level),
            errors=[finding_in(line, case).resolve(case) for line in lines],
            reasoning=answer.reasoning or None,
        )


def finding_in(line: str, case: Case) -> Finding:
    """An error in prose. A quote in it counts for the one text that holds it."""
    quotes = [(double or single).strip(".,;").casefold() for double, single in _QUOTED.findall(line)]
    source, output = case.source.casefold(), case.output.casefold()
    category = CATEGORY_NAME.search(line)
    return Finding.model_validate(
        {
            "category": category[0] if category else Category.OTHER,
            "explanation": line,
            "output_quote": next((quote for quote in quotes if quote in output and quote not in source), None),
            "source_quote": next((quote for quote in quotes if quote in source and quote not in output), None),
        }
    )


def validator_for(lm: dspy.BaseLM, *, explain: bool = True, **options: Any) -> BaseValidator:
    """The validator that suits a model. Without `explain` it gives the level alone, in one forward pass."""
    provider, _, name = lm.model.partition("/")
    if provider == "hf" and (folder := _student_folder(name)):
        return artifact.load(folder, lm, explain=explain, **options)
    if _MODEL.search(lm.model):
        if not explain:
            raise UsageError("MedVAL-4B reasons before it grades, so --no-explain cannot work. Leave it out.")
        return MedVALValidator(lm, **options)
    if explain:
        return Validator(lm, **options)
    if provider != "hf" and not getattr(lm.engine, "address", None):
        raise UsageError("--no-explain reads a model's logits. It needs an hf/ model, or a server at --api-base.")
    return Student(lm, explain=False, rubric=True, **options)


def _student_folder(name: str) -> Path | None:
    """A student knows only the prompt that it was trained on, which its folder holds."""
    folder = Path(name).expanduser()
    saved = (folder / artifact.STATE).exists() and artifact.read_manifest(folder).program == Student.kind
    return folder if saved else None
