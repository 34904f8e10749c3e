"""Gathers the requests of many threads into batches for one model."""

import functools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dspy import lm15

from programs.errors import RunStopped, Unchecked
from programs.models.failures import CONTEXT_EXCEEDED
from programs.models.ledger import Ledger
from programs.models.local.files import weight_files, weight_sample
from programs.models.local.job import Job, next_batch
from programs.records import digest

if TYPE_CHECKING:
    from programs.models.local.decoder import Decoder

REPLY_TOKENS = 1024
"""Unless the request sets a limit, a reply may be this long, or as long as its prompt."""
_GATHER_SECONDS = 0.004


class LocalEngine:
    """Loads its model on first use, on a GPU where there is one."""

    concurrency = 128
    """Enough waiting requests to find some of like length."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._decoder: Decoder | None = None
        self._waiting: list[Job] = []
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="local-model")

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes when a file of the weights does. Hashing gigabytes would delay every run."""
        return digest([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in weight_files(self.name)])

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy loads the weights anew. Their dates differ on another machine, so a sample tells if they are these."""
        name = str(folder.resolve()) if (folder := Path(self.name).expanduser()).is_dir() else self.name
        return type(self), (name,), (weight_sample(name), self.fingerprint)

    def __setstate__(self, state: tuple[str, str]) -> None:
        sample, self.fingerprint = state
        if weight_sample(self.name) != sample:
            raise RunStopped(f"The model {self.name} has other weights here than where the run started. Copy it again.")

    def complete(self, request: lm15.Request) -> lm15.Response:
        ledger = Ledger.current()
        with self._lock:
            ledger.pause(0)  # After a failed load, the other threads need not each try again.
            decoder = self._load()
            prompt, fixed = decoder.chat.prompt(request), decoder.chat.fixed_length(request)
            wanted = request.config.max_tokens or max(REPLY_TOKENS, len(prompt))
            limit = min(wanted, decoder.context - len(prompt))
            if limit < 1:
                raise Unchecked(*CONTEXT_EXCEEDED)
            job = Job(request, prompt, fixed, limit, decoder.sampler.grammar(request.config.response_format), ledger)
            self._waiting.append(job)
        self._worker.submit(self._serve, decoder)
        finish_reason = job.outcome.result()
        if finish_reason == "length" and limit < wanted:
            raise Unchecked(*CONTEXT_EXCEEDED)
        return lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(decoder.chat.text(job.written)),
            finish_reason=finish_reason,
            usage=lm15.Usage(input_tokens=len(prompt), output_tokens=len(job.written)),
            logprobs=tuple(job.logprobs) or None,
        )

    def _load(self) -> "Decoder":
        if self._decoder is None:
            from programs.models.local.decoder import Decoder
            from programs.models.local.weights import load_chat, load_model

            chat = load_chat(self.name)
            self._decoder = Decoder(load_model(self.name), chat)
        return self._decoder

    def _serve(self, decoder: "Decoder") -> None:
        """Runs one batch. Every request asks for one, so none is left waiting."""
        seen = 0
        while seen < len(self._waiting):  # Callers come in bursts.
            seen = len(self._waiting)
            time.sleep(_GATHER_SECONDS)
        with self._lock:
            batch = next_batch(self._waiting)
            self._waiting = [job for job in self._waiting if job not in batch]
        try:
            decoder.run(batch)
        except Exception as error:
            for job in batch:
                if not job.outcome.done():
                    job.outcome.set_exception(RunStopped(f"The model {self.name} failed with {type(error).__name__}."))
