"""Reads the examples, holds some out, and words each as the program that it teaches will later ask it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pydantic
from dspy.adapters.base import Prompt

from data.formats import json_lines
from data.splits import same_source, split, twins
from data.table import reading
from programs.commands import tell
from programs.correction.corrector import Corrector
from programs.errors import Unchecked, UsageError
from programs.models.adapter import as_json
from programs.models.prompted import Prompted
from programs.records import Case, Record, invalid_fields, require_text, source_hash
from programs.taxonomy import Task
from programs.validation.signature import Finding, Level, Probability
from programs.validation.student import Student


class GradedOutput(Record):
    """An example for a validator."""

    source: str
    output: str
    task: Task = Task.GENERAL
    instruction: str | None = None
    risk_level: Level
    p_unsafe: Probability = None
    reasoning: str | None = None
    errors: list[Finding] = pydantic.Field(default_factory=list)


class CorrectorCall(Record):
    """An example for one of the corrector's predictors."""

    program: Literal["corrector"]
    note: str
    predictor: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]


@dataclass(frozen=True, repr=False)
class Example:
    origin: str
    """The source or the note. Examples that share one stay on the same side of the split."""
    predictor: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    case: Case | None = None

    def prompt(self, program: Prompted) -> Prompt:
        return program.adapter.format(self.signature(program), [], self.inputs)

    def reply(self, program: Prompted) -> str:
        if isinstance(program, Student):
            return program.adapter.reply(self.signature(program), self.outputs)
        return as_json(self.outputs, self.signature(program).output_fields)

    def signature(self, program: Prompted) -> Any:
        return dict(program.named_predictors())[self.predictor].signature


def read_examples(path: Path, reasoning_first: bool = False) -> tuple[Prompted, list[Example]]:
    """The program that the file's first example is for, and the examples, but for cases that no validator reads."""
    program: Prompted | None = None
    examples = []
    with reading(path) as codec:
        rows = list(json_lines(path, codec))
    for place, row in rows:
        if row is None:
            raise UsageError(f"{path}, {place}: not JSON. The file holds one example a line.")
        try:
            program = program or _program(row, reasoning_first)
            examples.append(_graded(row, program) if isinstance(program, Student) else _called(row, program))
        except pydantic.ValidationError as error:
            raise UsageError(f"{path}, {place}: no valid {invalid_fields(error) or 'example'}.") from None
        except UsageError as error:
            raise UsageError(f"{path}, {place}: {error}") from None
        except Unchecked as error:  # A reviewer grades such cases too, so an export can hold them.
            tell(f"{path}, {place} is left out: {error.message}")
    if program is None or not examples:
        raise UsageError(f"{path} has no examples.")
    return program, examples


def by_origin(examples: Sequence[Example]) -> list[list[Example]]:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(source_hash(example.origin), []).append(example)
    return list(groups.values())


def families(examples: Sequence[Example]) -> list[int]:
    """A number for each example, which relatives share: outputs of one source, or a note and its twin."""
    return (same_source if examples[0].case else twins)([example.origin for example in examples])


def hold_out(examples: Sequence[Example], share: float, seed: int) -> list[list[Example]]:
    """The examples to train on and those to score on, with no relatives between them."""
    return split(examples, families(examples), [1 - share, share], seed)


def _program(row: Any, reasoning_first: bool) -> Prompted:
    if isinstance(row, dict) and row.get("program") == "corrector":
        return Corrector()
    return Student(reasoning_first=reasoning_first)


def _graded(row: Any, student: Student) -> Example:
    graded = GradedOutput.model_validate(row)
    require_text("source", graded.source)
    require_text("output", graded.output)
    if "reasoning" in student.validate.signature.output_fields and not graded.reasoning:
        raise UsageError("no reasoning, which --reasoning-first needs.")
    case = Case(source=graded.source, output=graded.output, task=graded.task, instruction=graded.instruction)
    return Example(graded.source, "validate", student.fields(case), dict(graded), case)


def _called(row: Any, corrector: Prompted) -> Example:
    call = CorrectorCall.model_validate(row)
    predictors = dict(corrector.named_predictors())
    if call.predictor not in predictors:
        raise UsageError(f"no such predictor. The corrector has {', '.join(predictors)}.")
    signature = predictors[call.predictor].signature
    if missing := [name for name in signature.input_fields if name not in call.inputs]:
        raise UsageError(f"no {', '.join(missing)} among the inputs.")
    try:  # A student must never be taught a reply that its program would refuse.
        outputs = corrector.adapter.parse(signature, json.dumps(call.outputs))
    except Unchecked:
        raise UsageError(f"the outputs are not a valid {', '.join(signature.output_fields)}.") from None
    return Example(call.note, call.predictor, call.inputs, outputs)
