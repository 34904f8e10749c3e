"""Runs one program for the service's requests."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.exceptions import HTTPException

from chartproof.service.requests import CaseRequest, NoteRequest
from data.pool import in_run
from programs.errors import RunStopped, UsageError, crash_report
from programs.models.ledger import Ledger
from programs.program import Program
from programs.records import Result

_log = logging.getLogger("chartproof.service")


class Desk:
    """Each request is a run of its own, so a model server's outage ends none but those that met it."""

    def __init__(self, program: Program, concurrency: int | None) -> None:
        self.program, self.concurrency = program, concurrency or program.concurrency
        self._threads = ThreadPoolExecutor(self.concurrency)

    async def answer(self, request: CaseRequest | NoteRequest) -> Any:
        work = in_run(self._work, Ledger())
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._threads, work, request)
        except (RunStopped, UsageError) as cause:
            _log.error("%s", cause)
            raise HTTPException(503, str(cause)) from None
        except Exception as error:
            _log.error("%s", report := crash_report(error))
            raise HTTPException(500, report.splitlines()[-1]) from None
        if result is None:
            raise HTTPException(503, "A batch/ model answers too late for a service.")
        return result

    def _work(self, request: CaseRequest | NoteRequest) -> Result:
        return self.program.result_for(request.item())
