"""The backends that talk to a server."""

import logging
import os
import warnings
from dataclasses import replace
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from dspy import lm15
from dspy.clients.engines.base import Engine
from dspy.clients.engines.litellm_engine import LiteLLMEngine
from dspy.clients.engines.lm15_engine import LM15Engine

from programs.errors import UsageError

_CONNECT_SECONDS = 5.0
_MOST_CONNECTIONS = 1024


def import_litellm() -> ModuleType:
    """LiteLLM, kept off the network and out of the logs. It takes seconds to import, so only callers pay."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Otherwise a stray .env file could redirect the text.
    warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier")  # Pydantic, about LiteLLM's own types.
    import litellm

    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").disabled = True
    return litellm


def connect(name: str, api_base: str | None, api_key: str | None, timeout: float) -> Engine:
    """The backend for a LiteLLM name, or for any model on the OpenAI-compatible server at `api_base`."""
    if api_base and not (urlsplit(api_base).scheme in ("http", "https") and urlsplit(api_base).hostname):
        raise UsageError("--api-base is a URL such as http://localhost:8000/v1.")
    provider, slash, model = name.partition("/")
    if provider == "openai" and model:
        return _OpenAICompatible(model, api_base, api_key, timeout)
    if slash and provider in import_litellm().provider_list:
        client = _Ollama if provider.startswith("ollama") else _LiteLLM
        return client(api_base, api_key, timeout)
    if api_base:
        return _OpenAICompatible(name, api_base, api_key, timeout)
    raise UsageError(
        f"The model name {name} does not say where it runs. Write it as openai/NAME, anthropic/NAME, "
        "ollama_chat/NAME or another LiteLLM name, as hf/NAME to run it here, or add --api-base URL."
    )


def _keep_loopback_direct() -> None:
    """Both clients would hand text for a server on this machine to the site's web proxy, if one is set."""
    proxies = getproxies_environment()
    if proxies.keys() - {"no"} and proxies.get("no") != "*":
        exempt = [*filter(None, proxies.get("no", "").split(",")), "localhost", "127.0.0.1", "0.0.0.0", "::1"]
        os.environ["no_proxy"] = ",".join(dict.fromkeys(exempt))


class _OpenAICompatible:
    """Chat completions through DSPy's own client, which costs a fraction of LiteLLM's CPU a call."""

    def __init__(self, model: str, api_base: str | None, api_key: str | None, timeout: float) -> None:
        self._model, self._built_from = f"openai/{model}", (model, api_base, api_key, timeout)
        _keep_loopback_direct()
        url = api_base or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
        key = api_key or os.environ.get("OPENAI_API_KEY") or ("none" if url else None)
        config = lm15.RouterConfig(
            env={},
            api_keys={"openai-chat": key} if key else None,
            base_urls={"openai-chat": url} if url else None,
            timeouts=lm15.Timeouts(connect=min(_CONNECT_SECONDS, timeout), read=timeout, write=timeout),
            max_connections=_MOST_CONNECTIONS,
        )
        self._engine = LM15Engine(config, model_type="chat")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._built_from

    def complete(self, request: lm15.Request) -> lm15.Response:
        return self._engine.complete(replace(request, model=self._model))


class _LiteLLM(LiteLLMEngine):
    """Any other provider. A copy in another process prepares LiteLLM there as well."""

    def __init__(self, api_base: str | None, api_key: str | None, timeout: float) -> None:
        self._built_from = api_base, api_key, timeout
        import_litellm()
        _keep_loopback_direct()
        super().__init__(api_base=api_base, api_key=api_key, timeout=timeout)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._built_from


class _Ollama(_LiteLLM):
    """Ollama drops the start of a prompt that exceeds its small default context, so each call asks for enough."""

    def complete(self, request: lm15.Request) -> lm15.Response:
        size = len(str(request.system).encode()) + sum(len((turn.text or "").encode()) for turn in request.messages)
        needed = size // 2 + (request.config.max_tokens or 2048)
        # Powers of two, because Ollama reloads the model whenever the size changes.
        config = replace(request.config, extensions={"num_ctx": max(8192, 1 << needed.bit_length())})
        return super().complete(replace(request, config=config))
