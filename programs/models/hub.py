"""Finds a Hugging Face model on disk, and downloads it only when it is not there."""

import os
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from programs.errors import RunStopped
from programs.models.options import MODEL_DIR
from programs.models.shelf import Shelf

_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "*.txt"]


def model_folder(name: str, revision: str | None = None) -> Path:
    """The folder of a model, given a folder, a hub id or `id@revision`. A revision is a commit hash to pin.

    A cached model costs no network call. With a model directory set, neither the cache nor the hub is asked.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    name = f"{name.partition('@')[0]}@{revision}" if revision else name
    if shelf := os.environ.get(MODEL_DIR):
        return Shelf(Path(shelf)).folder(name)
    return snapshot(name)


def snapshot(name: str) -> Path:
    """The model's folder in the Hugging Face cache, which is named after its commit."""
    hub_id, _, revision = name.partition("@")
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        config = huggingface_hub.try_to_load_from_cache(hub_id, "config.json", revision=revision or None)
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        return Path(
            huggingface_hub.snapshot_download(
                hub_id, revision=revision or None, allow_patterns=_FILES, ignore_patterns=["*/*"]
            )
        )
    except (OSError, errors.HFValidationError, errors.HfHubHTTPError) as error:
        raise RunStopped(
            f"The model {name} is not a folder, is not in the Hugging Face cache, and could not be downloaded "
            f"({type(error).__name__}). Check the name and the network, or name a folder that holds the model."
        ) from error


def model_files(folder: Path) -> list[Path]:
    """The files that a download would bring: weights, configuration and tokenizer, and no code or pickle."""
    return sorted(path for pattern in _FILES for path in folder.glob(pattern) if path.is_file())


def _is_whole(folder: Path) -> bool:
    """Whether the tokenizer and every shard arrived: an interrupted download leaves the small files behind."""
    shards = list(folder.glob("*.safetensors"))
    expected = shards[0].stem.rpartition("-of-")[2] if shards else ""
    return any(folder.glob("tokenizer*")) and len(shards) >= (int(expected) if expected.isdigit() else 1)
