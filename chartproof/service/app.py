"""The routes."""

from importlib.metadata import version
from typing import Any, Literal

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from chartproof.service.desk import Desk
from chartproof.service.door import Door, refusal
from chartproof.service.options import MAX_BYTES, QUEUE
from chartproof.service.requests import CaseRequest, NoteRequest, Refusal, complaint
from programs.correction.records import Correction
from programs.program import Program
from programs.records import Record

_REFUSALS: dict[Any, dict[str, Any]] = {
    status: {"model": Refusal, "description": meaning}
    for status, meaning in {
        401: "The token is missing or wrong.",
        422: "The body is not a request.",
        429: "The service is full.",
        503: "The model cannot be reached.",
        "default": "Nothing was checked.",
    }.items()
} | {413: {"description": "The body is too large."}}


class Health(Record):
    status: Literal["ok"]
    version: str
    corrects: bool
    """Whether /correct has a model."""


def create_app(
    validator: Program,
    corrector: Program | None = None,
    *,
    token: str | None = None,
    concurrency: int | None = None,
    queue: int = QUEUE,
    max_bytes: int = MAX_BYTES,
) -> FastAPI:
    """The ASGI application. It holds `concurrency` requests in work and `queue` more, and refuses the rest."""
    app = FastAPI(
        title="Chartproof",
        summary="Proofreads medical text that an AI wrote.",
        version=version("chartproof"),
        max_body_size=max_bytes,
        # The pages load scripts from the internet, and the telemetry would record what failed to validate.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    validating, correcting = Desk(validator, concurrency), Desk(corrector, concurrency) if corrector else None
    in_work = max(desk.concurrency for desk in (validating, correcting) if desk)
    app.add_middleware(Door, token=token, max_requests=in_work + queue)
    # The door checks the token. This only puts it in the description.
    described = [Depends(HTTPBearer(auto_error=False))] if token else []

    @app.post("/validate", response_model=validator.result_type, responses=_REFUSALS, dependencies=described)
    async def validate(case: CaseRequest) -> Any:
        """Grade an AI's output against its source, and mark the errors."""
        return await validating.answer(case)

    @app.post("/correct", response_model=Correction, responses=_REFUSALS, dependencies=described)
    async def correct(note: NoteRequest) -> Any:
        """Find the wrong sentence in a note, and propose a fix."""
        if correcting is None:
            raise HTTPException(501, "Correcting needs a language model. Start the service with --corrector-model.")
        return await correcting.answer(note)

    @app.get("/health")
    async def health() -> Health:
        """Answers while the service runs, even when it is full. It asks no model."""
        return Health(status="ok", version=app.version, corrects=correcting is not None)

    @app.exception_handler(RequestValidationError)
    async def refuse(_request: Request, error: RequestValidationError) -> JSONResponse:
        return refusal(422, complaint(error.errors()))

    return app
