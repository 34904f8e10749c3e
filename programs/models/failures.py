"""Sorts a backend's errors into one case's failure or the whole run's.

A server's message can echo the prompt, so it is read here and never passed on.
"""

import re
import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit

from dspy import lm15

from programs.errors import RunStopped, Unchecked

_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum (model )?length|too (long|many tokens)", re.I)
_NO_SUCH_MODEL = re.compile(r"(unknown|invalid|no such) model|model \S+ (was )?(not found|does not exist)", re.I)
_UNREACHABLE = re.compile(r"failed to connect|timed out connecting|connection (refused|error)|name or service", re.I)
_NO_KEY = re.compile(r"api[ _]key|credentials", re.I)
_BROKEN_OFF = re.compile(r"abort|cancel|error|malformed|insufficient|length|repetition", re.I)

CONTEXT_EXCEEDED = "context_exceeded", "The case does not fit the model's context. Use a model with a longer one."


def too_long(error: Exception) -> bool:
    if isinstance(error, lm15.RateLimitError):  # A quota speaks of too many tokens as well.
        return False
    return isinstance(error, lm15.ContextLengthError) or _status(error) == 413 or bool(_TOO_LONG.search(str(error)))


def unreachable(error: BaseException) -> bool:
    """Whether no connection came about, as opposed to one that broke."""
    return any(
        isinstance(cause, ssl.SSLCertVerificationError)
        or (isinstance(cause, lm15.TransportError | OSError) and _UNREACHABLE.search(str(cause)))
        for cause in _causes(error)
    )


def broken_off(response: lm15.Response) -> bool:
    """Whether the server gave up in mid-reply. DSPy and LiteLLM report that as a reply that was finished."""
    choice = next(iter((response.provider_data or {}).get("choices") or ()), None)
    if not isinstance(choice, dict):
        return False
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    return response.finish_reason == "stop" and bool(_BROKEN_OFF.search(str(native or choice.get("finish_reason"))))


def overloaded(error: Exception) -> bool:
    """Whether fewer calls at once might have helped."""
    return isinstance(error, lm15.RateLimitError) or _timed_out(error)


def retry_after(error: Exception) -> float | None:
    """The seconds that the server asked us to wait. LiteLLM keeps the header where DSPy does not look."""
    header = (getattr(error.__cause__, "litellm_response_headers", None) or {}).get("retry-after", "")
    return getattr(error, "retry_after", None) or (float(header) if header.isdecimal() else None)


def classify(error: Exception, model: str, address: str | None = None) -> Unchecked | RunStopped:
    """What a failed call means once its retries are spent."""
    status = f" (HTTP {code})" if (code := _status(error)) else ""
    if unreachable(error):
        # The rest of a URL can hold a password or a key.
        at = f" at {urlsplit(address).netloc.rpartition('@')[2]}" if address else ""
        return RunStopped(
            f"Cannot connect to the server of {model}{at}. Check that it is running, its certificate, and --api-base."
        )
    # LiteLLM imports a provider's own library at the first call, and reports its absence as a broken connection.
    if lacking := next((cause.name for cause in _causes(error) if isinstance(cause, ModuleNotFoundError)), None):
        return RunStopped(f"The client for {model} needs the Python module {lacking}. Install it with pip.")
    if isinstance(error, lm15.AuthError | lm15.NotConfiguredError) or (
        isinstance(error, lm15.ServerError | lm15.TransportError) and _NO_KEY.search(str(error))
    ):
        return RunStopped(
            f"The API key for {model} is missing or was refused{status}. "
            "Set the provider's variable, such as OPENAI_API_KEY."
        )
    if isinstance(error, lm15.BillingError):
        return RunStopped(f"The account behind {model} has no credit or quota left{status}.")
    if isinstance(error, lm15.UnsupportedModelError) or code == 404 or _NO_SUCH_MODEL.search(str(error)):
        return RunStopped(
            f"The server does not know the model {model}{status}. Check --model, and that --api-base ends in /v1."
        )
    if too_long(error):
        return Unchecked(*CONTEXT_EXCEEDED)
    if isinstance(error, lm15.RateLimitError):
        return Unchecked("rate_limited", f"The server kept refusing for too many requests{status}.")
    if _timed_out(error):
        return Unchecked("timeout", "The model did not answer in time.")
    if isinstance(error, lm15.TransportError):
        return Unchecked("connection_lost", "The connection broke before the reply came.")
    if isinstance(error, lm15.InvalidRequestError | lm15.UnsupportedFeatureError):
        return Unchecked("request_rejected", f"The server rejected the request{status}.")
    return Unchecked("server_error", f"The call failed with {type(error).__name__}{status}.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or error.__context__


def _timed_out(error: Exception) -> bool:
    return isinstance(error, lm15.TimeoutError) or (
        isinstance(error, lm15.TransportError) and "timed out" in str(error)
    )


def _status(error: Exception) -> int | None:
    return getattr(error, "status", None)
