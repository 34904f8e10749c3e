"""Turns the options into the program that synthesizes, and its inputs."""

from pathlib import Path
from typing import Any

import dspy

from data.cases import Stream
from data.options import Layout
from finetune.synthesis.attempts import AttemptMaker, read_gold_notes
from finetune.synthesis.inputs import read_inputs
from finetune.synthesis.options import SynthesisOptions
from finetune.synthesis.pairs import PairMaker
from programs import artifact
from programs.correction.corrector import Corrector
from programs.errors import UsageError
from programs.models.options import Connection
from programs.perturbation.perturber import Perturber
from programs.perturbation.rules import RULES
from programs.program import Program
from programs.validation.medval import validator_for

_KINDS = {"perturber": ["perturber"], "validator": ["validator", "student"], "corrector": ["corrector"]}


def prepare(
    inputs: Path, teacher: str | dspy.BaseLM, options: SynthesisOptions, layout: Layout, connection: Connection
) -> tuple[Program, Stream[Any]]:
    lm = None if teacher == RULES else connection.lm(teacher) if isinstance(teacher, str) else teacher
    if options.program == "corrector":
        corrector = _compiled("corrector", options.corrector, lm) if options.corrector else lm and Corrector(lm)
        if not corrector:
            raise UsageError("Rules cannot teach a corrector. Name a model with --teacher.")
        return AttemptMaker(corrector), read_gold_notes(inputs, layout)
    perturber = _compiled("perturber", options.perturber, lm) if options.perturber else lm and Perturber(lm)
    judge = lm if options.validator_model in (None, teacher) else connection.lm(str(options.validator_model))
    validator = (
        _compiled("validator", options.validator, judge) if options.validator else judge and validator_for(judge)
    )
    by_rules = [True] if lm is None else [False, True] if options.add_rules else [False]
    return PairMaker(perturber, validator), read_inputs(inputs, layout, options, by_rules)


def _compiled(role: str, folder: Path, lm: dspy.BaseLM | None) -> Any:
    """A student runs on its own weights, and any other program on `lm`."""
    manifest = artifact.read_manifest(folder)
    if manifest.program not in _KINDS[role]:
        raise UsageError(f"--{role} needs a {role}, and {folder} holds a {manifest.program}.")
    if lm is None and not manifest.has_weights:
        raise UsageError(f"The {role} in {folder} needs a model, and --teacher {RULES} names none.")
    return artifact.load(folder, None if manifest.has_weights else lm)
