"""Runs a batch of jobs through the model. Unlike `generate`, it lets each job go as soon as its reply ends."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import torch

from programs.errors import Unchecked
from programs.models.local.chat import Chat, common_length
from programs.models.local.job import Job
from programs.models.local.sampler import Sampler
from programs.models.local.weights import attention_kernels, can_share_beginnings, context_length, rope_switch


class Decoder:
    def __init__(self, model: Any, chat: Chat) -> None:
        self.chat, self._model = chat, model
        config = model.config.get_text_config()
        self.context, self._switch = context_length(config), rope_switch(config)
        named = model.generation_config.eos_token_id
        stop_tokens = [chat.tokenizer.eos_token_id, *(named if isinstance(named, list) else [named])]
        self.sampler = Sampler(chat, config.vocab_size, [token for token in stop_tokens if token is not None])
        self._shares = can_share_beginnings(model)
        self._remembered = functools.lru_cache(maxsize=4)(self._read)

    def run(self, jobs: list[Job]) -> None:
        """Settles every job's outcome. A batch that the GPU cannot hold goes on in halves."""
        try:
            with torch.inference_mode(), attention_kernels():
                while jobs := _unsettled(jobs):
                    self._write([job for job in jobs if self._is_long(job) == self._is_long(jobs[0])])
        except torch.OutOfMemoryError:
            jobs = _unsettled(jobs)  # The retry comes after the handler, whose traceback holds the memory.
        if len(jobs) == 1:
            jobs[0].outcome.set_exception(Unchecked("context_exceeded", "The case does not fit the GPU's memory."))
        elif jobs:
            self.run(jobs[::2])
            self.run(jobs[1::2])

    def _is_long(self, job: Job) -> bool:
        return len(job.prompt) + len(job.written) > self._switch

    def _write(self, jobs: list[Job]) -> None:
        """A job that grows past the model's switch is left unsettled, since its keys no longer hold."""
        cache, tokens, mask = self._begin(jobs)
        long = self._is_long(jobs[0])
        # A single pass needs no keys and values afterwards.
        keep = cache is not None or any(job.limit > 1 for job in jobs)
        while True:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            step = self._model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=positions,
                cache=cache,
                use_cache=keep,
                logits_to_keep=1,
            )
            tokens, cache = self.sampler.extend(jobs, step.logits[:, -1])[:, None], step.cache
            if not (going := [job for job in _unsettled(jobs) if self._is_long(job) == long]):
                return
            if len(going) < len(jobs):
                rows = torch.tensor([jobs.index(job) for job in going], device=mask.device)
                cache.reorder_cache(rows)
                jobs, tokens, mask = going, tokens[rows], mask[rows]
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)

    def _begin(self, jobs: list[Job]) -> tuple[Any, torch.Tensor, torch.Tensor]:
        """The cache of the beginning that the jobs share, the rest of each text after padding, and the mask."""
        first = jobs[0].prompt[: jobs[0].fixed if len(jobs) == 1 else -1]
        shared = min(common_length(first, job.prompt[:-1]) for job in jobs) if self._shares else 0
        fixed, cache = min(shared, jobs[0].fixed), None
        if fixed:
            cache = copy.deepcopy(self._remembered(tuple(first[:fixed])))
        if shared > fixed:  # Such as the task's wording. It can hold a case's text, so it is not remembered.
            cache = self._read(first[fixed:shared], cache)
        if cache is not None:
            cache.batch_repeat_interleave(len(jobs))
        texts = [job.prompt[shared:] + job.written for job in jobs]
        width = max(map(len, texts))
        tokens = [[0] * (width - len(text)) + text for text in texts]
        mask = [[1] * shared + [0] * (width - len(text)) + [1] * len(text) for text in texts]
        return cache, torch.tensor(tokens, device=self._model.device), torch.tensor(mask, device=self._model.device)

    def _read(self, text: Sequence[int], cache: Any = None) -> Any:
        tokens = torch.tensor([text], device=self._model.device)
        return self._model(input_ids=tokens, cache=cache, use_cache=True, logits_to_keep=1).cache


def _unsettled(jobs: list[Job]) -> list[Job]:
    """The jobs that still need tokens. Those of a run that has stopped are let go."""
    for job in jobs:
        if job.ledger.stopped and not job.outcome.done():
            job.outcome.set_exception(copy.copy(job.ledger.stopped))
    return [job for job in jobs if not job.outcome.done()]
