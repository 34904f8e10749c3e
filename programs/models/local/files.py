"""Where a model's weights are. An adapter's are in two folders."""

import hashlib
import json
from pathlib import Path

from programs.errors import RunStopped
from programs.models.hub import model_folder

ADAPTER_CONFIG = "adapter_config.json"
_SAMPLES, _SAMPLE_BYTES = 1024, 4096


def folders(name: str) -> tuple[Path, Path | None]:
    """The folder of the full model, and that of the PEFT adapter on top of it, if `name` is one."""
    folder = model_folder(name)
    return (model_folder(base), folder) if (base := adapter_base(folder)) else (folder, None)


def adapter_base(folder: Path) -> str | None:
    """The name of the model that an adapter goes on, or None for a full model."""
    if not (folder / ADAPTER_CONFIG).exists():
        return None
    try:
        return str(json.loads((folder / ADAPTER_CONFIG).read_bytes())["base_model_name_or_path"])
    except (ValueError, KeyError, TypeError):
        raise RunStopped(f"{folder / ADAPTER_CONFIG} is damaged: it names no base model.") from None


def weight_files(name: str) -> list[Path]:
    return [path for folder in folders(name) if folder for path in sorted(folder.glob("*.safetensors"))]


def weight_sample(name: str) -> str:
    """A hash of blocks from all over the weights: quick for any size, and changed by any training."""
    hasher = hashlib.sha256()
    for path in weight_files(name):
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                file.seek(offset)
                hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()
