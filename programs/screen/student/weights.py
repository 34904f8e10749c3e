"""A student's weights: a LoRA adapter and heads in its own folder, over a DeBERTa-v3 NLI encoder from elsewhere."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from programs.errors import RunStopped
from programs.records import Record

WEIGHTS = "student.safetensors"
SHAPE = "student.json"
OUTLIERS = "outliers"
"""Beside each dense layer's adapter, the input channels that grew largest in training."""
_DEBERTA_V3 = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
    "hidden_act": "gelu",
}


class Shape(Record):
    """How the student sits on its encoder."""

    encoder: str
    """A hub id or a folder."""
    fingerprint: str
    """Tells that encoder from others of its size."""
    frozen: int
    """How many of its layers have no adapter. The hints enter after them."""
    rank: int


class Pretrained:
    """The encoder's files. Tensors are read as they are asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
            self._file = safe_open(folder / "model.safetensors", "numpy")
        except (OSError, ValueError, SafetensorError) as error:
            raise RunStopped(f"{folder} does not load as an encoder: {error}") from error
        self.labels = [label.lower() for _, label in sorted(self.config.get("id2label", {}).items())]
        if any(self.config.get(key) != value for key, value in _DEBERTA_V3.items()) or "entailment" not in self.labels:
            raise RunStopped(f"The screen runs on a DeBERTa-v3 encoder with the label entailment, unlike {folder}.")
        self._names = {name.removeprefix("deberta."): name for name in self._file.keys()}  # noqa: SIM118

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._names[name]).astype(np.float32)

    def embed(self, ids: np.ndarray) -> np.ndarray:
        """The word embeddings are half of the weights, so only the rows that a text needs are read."""
        table = self._file.get_slice(self._names["embeddings.word_embeddings.weight"])
        return np.concatenate([table[token : token + 1] for token in ids.tolist()], dtype=np.float32)

    @property
    def fingerprint(self) -> str:
        """The same in half and in full precision."""
        return sha256(self["encoder.layer.0.attention.self.query_proj.weight"].astype(np.float16).data).hexdigest()[:16]


class Weights:
    """A trained student with its encoder."""

    def __init__(self, folder: Path, shape: Shape, pretrained: Pretrained) -> None:
        self.shape, self.pretrained = shape, pretrained
        try:
            self.own = {name: tensor.astype(np.float32) for name, tensor in load_file(folder / WEIGHTS).items()}
        except (OSError, SafetensorError) as error:
            raise RunStopped(f"{folder / WEIGHTS} is missing or damaged.") from error
        if pretrained.fingerprint != shape.fingerprint:
            raise RunStopped(
                f"{pretrained.folder} is not {shape.encoder}, on which this screen was trained. "
                "To run on another encoder, train on it: chartproof train --student-kind encoder --student NAME."
            )

    def linear(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A layer's matrix, with its adapter merged in, and its bias."""
        matrix = self.pretrained[f"{name}.weight"]
        if (down := self.own.get(f"body.{name}.lora_A.default.weight")) is not None:
            matrix += self.own[f"body.{name}.lora_B.default.weight"] @ down
        return matrix, self.pretrained[f"{name}.bias"]
