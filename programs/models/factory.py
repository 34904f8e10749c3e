"""A model name in, a `dspy.LM` out."""

import logging
from pathlib import Path
from typing import Any

import dspy
from dspy.clients.engines.base import Engine

from programs.errors import UsageError
from programs.models.gateway import Gateway
from programs.models.options import RETRIES, TIMEOUT
from programs.records import digest

SERVER_CONCURRENCY = 64

# A cut-off reply is reported in its result, and a one-token reply is cut off on purpose.
logging.getLogger("dspy.clients.lm").addFilter(lambda record: "was truncated" not in str(record.msg))


class Model(dspy.LM):
    """A `dspy.LM` that keeps no cache and no history, and whose errors hold no text."""

    def __call__(self, prompt: Any = None, **options: Any) -> Any:
        # Optimizers ask for fresh samples of one prompt by rollout id, which DSPy does not hand to an engine.
        rollout = options.get("rollout_id", self.kwargs.get("rollout_id"))
        try:
            with dspy.context(disable_history=True, rollout=rollout):
                return super().__call__(prompt, **options | {"cache": False})
        except dspy.LMUnexpectedError as wrapper:
            failure = wrapper.__cause__ or wrapper
        raise failure  # The gateway's own, which DSPy had wrapped.


def make_lm(
    name: str,
    *,
    api_base: str | None = None,
    api_key: str | None = None,
    batch_dir: str | Path | None = None,
    max_tokens: int | None = None,
    timeout: float = TIMEOUT,
    retries: int = RETRIES,
) -> Model:
    """The model for a LiteLLM name, `hf/<hub id or folder>` or `batch/<model name>`."""
    provider, _, model = name.partition("/")
    if not name or name == f"{provider}/":
        raise UsageError("The model's name is missing. Write it as openai/NAME, hf/NAME or the like.")
    defaults: dict[str, Any] = {"max_tokens": max_tokens, "temperature": 0.0}
    backend: Engine
    if provider == "hf":
        from programs.models.local import LocalEngine

        backend, api_base = LocalEngine(model), None
    elif provider == "batch":
        from programs.models.batch import BatchEngine

        if batch_dir is None:
            raise UsageError(f"{name} needs --batch-dir DIR, the folder for its requests and results.")
        # A reasoning model rejects any temperature, and a batch would tell us so a day later.
        backend, api_base, retries = BatchEngine(model, Path(batch_dir)), None, 0
        del defaults["temperature"]
    else:
        from programs.models.remote import connect

        backend = connect(name, api_base, api_key, timeout)
        if provider in ("openai", "azure"):
            defaults["store"] = False
    return Model(
        name, model_type="chat", cache=False, num_retries=0, engine=Gateway(backend, defaults, retries, api_base)
    )


def concurrency_of(lm: dspy.BaseLM) -> int:
    """How many calls at once suit this model. A backend may name its own number."""
    return getattr(getattr(lm.engine, "backend", None), "concurrency", SERVER_CONCURRENCY)


def fingerprint(lm: dspy.BaseLM) -> str:
    """Tells models of one name apart: by server, hashed since a URL can hold a password, or by a backend's weights."""
    weights = getattr(getattr(lm.engine, "backend", None), "fingerprint", None)
    return digest(lm.model, getattr(lm.engine, "address", None) or lm.kwargs.get("api_base"), weights)
