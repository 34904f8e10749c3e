"""Where a model's weights are. An adapter's are in two folders."""

import json
from pathlib import Path

from programs.errors import RunStopped
from programs.models.hub import model_folder

ADAPTER_CONFIG = "adapter_config.json"


def folders(name: str) -> tuple[Path, Path | None]:
    """The folder of the full model, and that of the PEFT adapter on top of it, if `name` is one."""
    folder = model_folder(name)
    if not (folder / ADAPTER_CONFIG).exists():
        return folder, None
    try:
        base = str(json.loads((folder / ADAPTER_CONFIG).read_bytes())["base_model_name_or_path"])
    except (ValueError, KeyError, TypeError):
        raise RunStopped(f"{folder / ADAPTER_CONFIG} is damaged: it names no base model.") from None
    return model_folder(base), folder


def weight_files(name: str) -> list[Path]:
    return [path for folder in folders(name) if folder for path in sorted(folder.glob("*.safetensors"))]
