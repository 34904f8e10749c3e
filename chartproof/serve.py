"""`chartproof serve`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chartproof.choice import Choice, choice_options
from chartproof.correct import corrector_for
from chartproof.service.options import TOKEN, Listening, listening_options
from data.options import Bank, bank_options, concurrency_option
from programs.commands import Command, tell
from programs.errors import UsageError, require_extra
from programs.models.options import Connection

if TYPE_CHECKING:
    import dspy

    from programs.program import Program


@click.command("serve", cls=Command)
@listening_options
@choice_options
@click.option("--corrector-model", metavar="MODEL", help="The model of /correct.  [default: the first --model]")
@click.option("--corrector", type=click.Path(path_type=Path), help="A compiled or distilled corrector.")
@bank_options
@concurrency_option
def command(
    listening: Listening,
    choice: Choice,
    corrector_model: str | None,
    corrector: Path | None,
    bank: Bank,
    concurrency: int | None,
) -> None:
    """Check text over HTTP: POST /validate, POST /correct, GET /health and GET /openapi.json.

    The validator is chosen as for `chartproof validate`.
    """
    require_extra("serve", "fastapi", "uvicorn")
    if any(name.startswith("batch/") for name in (*choice.models, corrector_model or "")):
        raise UsageError("A batch/ model answers too late for a service. Name a server's model, or an hf/ one.")
    from chartproof.service import server

    token = os.environ.get(TOKEN, "").strip()
    with server.bound(listening, token) as listener:
        from chartproof import summaries
        from chartproof.service.app import create_app

        validator = _validator(choice, corrector_model)
        app = create_app(
            validator,
            _corrector(choice, validator, corrector_model, corrector, bank),
            token=token,
            concurrency=concurrency,
            queue=listening.queue,
            max_bytes=listening.max_bytes,
        )
        tell(f"Validating with {validator.name}. {summaries.threshold(validator.identity())}")
        server.run(app, listener, listening, tell)


def _validator(choice: Choice, corrector_model: str | None) -> "Program":
    if corrector_model and not choice.models:  # The connection is then the corrector's alone.
        choice = replace(choice, connection=Connection())
    validator = choice.validator()
    if all(name.startswith("hf/") for name in choice.models):
        # A missing model should stop the start, and the first client should not wait for the weights.
        validator(source="The wound is healing well.", output="The wound is healing.")
    return validator


def _corrector(
    choice: Choice, validator: "Program", model: str | None, folder: Path | None, bank: Bank
) -> "Program | None":
    from programs.artifact import read_manifest

    if not model and choice.models and not (folder and read_manifest(folder).has_weights):
        model = choice.models[0]
    if not (model or folder or bank.bank):
        return None
    lm = _shared_lm(validator, model) or choice.connection.lm(model) if model else None
    return corrector_for(lm, folder, bank, "--corrector-model")


def _shared_lm(validator: "Program", name: str) -> "dspy.BaseLM | None":
    """The validator's own model of that name, so that its weights are loaded once."""
    lms = (getattr(module, "lm", None) for _, module in validator.named_sub_modules())
    return next((lm for lm in lms if lm and lm.model == name), None)
