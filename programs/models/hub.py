"""Finds a Hugging Face model on disk, and downloads it only when it is not there."""

from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from programs.errors import RunStopped

_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "*.txt"]


def model_folder(name: str) -> Path:
    """The folder of a model, given a folder or a hub id. A cached model costs no network call."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=_FILES, ignore_patterns=["*/*"]))
    except (OSError, errors.HFValidationError, errors.HfHubHTTPError) as error:
        raise RunStopped(
            f"The model {name} is not a folder, is not in the Hugging Face cache, and could not be downloaded "
            f"({type(error).__name__}). Check the name and the network, or name a folder that holds the model."
        ) from error


def _is_whole(folder: Path) -> bool:
    """Whether the tokenizer and every shard arrived: an interrupted download leaves the small files behind."""
    shards = list(folder.glob("*.safetensors"))
    expected = shards[0].stem.rpartition("-of-")[2] if shards else ""
    return any(folder.glob("tokenizer*")) and len(shards) >= (int(expected) if expected.isdigit() else 1)
