"""Picks each job's next token: within its schema, at its temperature, with the probabilities that it asked for."""

import functools
from typing import Any

import llguidance
import llguidance.hf
import torch
from dspy import lm15

from programs.errors import Unchecked
from programs.models.local.chat import Chat
from programs.models.local.job import Job

_SPELLING: Any = {
    # As `json.dumps` writes it. With free white space a weak model can fill its reply with blanks.
    "item_separator": ", ",
    "key_separator": ": ",
    "whitespace_flexible": False,
    # A prompt spells the < of "<LLN" as \u003c, and a reply must be able to copy that.
    "json_allow_general_unicode_escapes": True,
}


class Sampler:
    def __init__(self, chat: Chat, vocabulary_size: int, stop_tokens: list[int]) -> None:
        self._chat, self._size, self._stop_tokens = chat, vocabulary_size, stop_tokens
        self._piece = functools.cache(lambda token: chat.text([token]))
        self._compiled = functools.lru_cache(maxsize=32)(self._compile)

    def grammar(self, response_format: dict[str, Any] | None) -> llguidance.LLMatcher | None:
        """A fresh matcher that admits only replies of this format."""
        if not response_format or response_format["type"] == "text":
            return None
        schema = response_format.get("schema", {"type": "object"})
        return self._compiled(llguidance.LLMatcher.grammar_from_json_schema(schema, _SPELLING)).deep_copy()

    def extend(self, jobs: list[Job], logits: torch.Tensor) -> torch.Tensor:
        """Adds a token to each job's reply, from its row of `logits`, and returns the tokens."""
        logits = logits.float()
        if not logits.amax(-1).isfinite().all():  # One NaN in a row would win its argmax.
            raise FloatingPointError
        if held := {row: job.grammar for row, job in enumerate(jobs) if job.grammar}:
            masks = bytearray().join(grammar.compute_logit_bias() for grammar in held.values())
            allowed = torch.frombuffer(masks, dtype=torch.uint8).view(len(held), -1).to(logits.device)
            logits[list(held)] = logits[list(held)].masked_fill(allowed[:, : logits.shape[1]] == 0, -torch.inf)
        tokens = logits.argmax(-1)
        for row, job in enumerate(jobs):
            if temperature := job.request.config.temperature:
                tokens[row] = torch.multinomial((logits[row] / temperature).softmax(-1), 1)
        self._note_logprobs(jobs, logits, tokens)
        for job, token in zip(jobs, tokens.tolist(), strict=True):
            job.written.append(token)
            if job.grammar and not job.grammar.consume_token(token):
                job.outcome.set_exception(Unchecked("unreadable_reply", "The reply could not be held to its schema."))
            elif token in self._stop_tokens or (job.grammar and job.grammar.is_stopped()):
                job.outcome.set_result("stop")
            elif len(job.written) == job.limit:
                job.outcome.set_result("length")
        return tokens

    def _note_logprobs(self, jobs: list[Job], logits: torch.Tensor, tokens: torch.Tensor) -> None:
        counts = [job.request.config.logprobs for job in jobs]
        if all(count is None for count in counts):
            return
        logprobs = logits.log_softmax(-1)
        best = logprobs.topk(max(count or 0 for count in counts))
        chosen = logprobs.gather(1, tokens[:, None])[:, 0]
        rows = zip(tokens.tolist(), chosen.tolist(), best.indices.tolist(), best.values.tolist(), strict=True)
        for job, count, (token, logprob, others, values) in zip(jobs, counts, rows, strict=True):
            if count is not None:
                ranked = zip(others[:count], values, strict=False)
                top = tuple(lm15.TopLogprob(self._piece(other), value) for other, value in ranked if value > -torch.inf)
                job.logprobs.append(lm15.TokenLogprob(self._piece(token), logprob, top=top))

    @functools.cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        size = max(self._size, len(self._chat.tokenizer))
        return llguidance.hf.from_tokenizer(self._chat.tokenizer, size, self._stop_tokens)

    def _compile(self, grammar: str) -> llguidance.LLMatcher:
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)  # Its warnings quote the reply.
        if matcher.is_error():
            raise lm15.InvalidRequestError("The schema is not supported.")  # The gateway then asks without it.
        return matcher
