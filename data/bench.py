"""MedVAL-Bench (Aali et al., 2025), through the `datasets` library."""

from pathlib import Path
from typing import Any

from data.formats import Objects
from programs.errors import UsageError

HUB_NAME = "stanfordmimi/MedVAL-Bench"


def load_medval_bench(name: str | Path = HUB_NAME, split: str = "test") -> Any:
    """The benchmark as a streamed `datasets` dataset, from its hub name, a copy of its repository, or one file."""
    import datasets
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    path = Path(name)
    try:
        if not path.is_file():
            return datasets.load_dataset(str(name), split=split, streaming=True)
        builder = {".csv": "csv", ".parquet": "parquet"}.get(path.suffix.lower(), "json")
        # Without this, a physician's "None" would become a missing value.
        options = {"keep_default_na": False} if builder == "csv" else {}
        return datasets.load_dataset(builder, data_files={split: str(path)}, split=split, streaming=True, **options)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot load {name} ({type(error).__name__}). Check the network, or download the file and name that."
        ) from None


def rows() -> Objects:
    for number, row in enumerate(load_medval_bench(HUB_NAME), 1):
        yield f"row {number}", row
