"""The backend for `hf/<model>`: a Hugging Face chat model that runs in this process."""

from programs.models.local.engine import LocalEngine

__all__ = ["LocalEngine"]
