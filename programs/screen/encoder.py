"""Scores pairs of texts with a natural language inference (NLI) encoder."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from programs.errors import RunStopped, Unchecked
from programs.models.hub import model_folder

_BATCH_TOKENS = 512
_MOST_PADDING = 40


class Inference(NamedTuple):
    """The probabilities that a premise entails, and that it contradicts, a hypothesis."""

    entailed: float
    contradicted: float


class Encoder:
    """Loads on first use, and is shared by threads and by copies."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._lock = threading.Lock()
        self._tokenizer: Any = None
        self._model: Any = None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.name,)

    def infer(self, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], Inference]:
        """Scores each distinct (premise, hypothesis)."""
        # One case at a time: a batch already uses every core, and neither tokenizer nor model is thread-safe.
        with self._lock:
            if self._model is None:
                self._load()
            return self._score(list(dict.fromkeys(pairs)))

    def _score(self, distinct: list[tuple[str, str]]) -> dict[tuple[str, str], Inference]:
        import torch

        rows = [self._tokenizer(*pair, split_special_tokens=True, verbose=False) for pair in distinct]
        sizes = [len(row["input_ids"]) for row in rows]
        if max(sizes, default=0) > min(self._tokenizer.model_max_length, self._model.config.max_position_embeddings):
            raise Unchecked("too_long", "A sentence is too long for the screen's encoder. Check it with --model.")
        scores = {}
        for batch in _batches(sizes):
            inputs = self._tokenizer.pad([rows[at] for at in batch], return_tensors="pt", verbose=False)
            # oneDNN keeps a kernel for every shape that it meets, so memory would grow with the run.
            with torch.inference_mode(), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
                found = self._model(**inputs).logits.softmax(-1)
            for at, row in zip(batch, found.tolist(), strict=True):
                scores[distinct[at]] = Inference(row[self._entails], sum(row[label] for label in self._contradicts))
        return scores

    def _load(self) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()
        folder = model_folder(self.name)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
            model = AutoModelForSequenceClassification.from_pretrained(folder, local_files_only=True, use_kernels=False)
        except (OSError, ValueError) as error:
            raise RunStopped(f"{self.name} does not load as an NLI encoder: {error}") from error
        labels = {name.lower(): int(label) for label, name in model.config.id2label.items()}
        entails = [label for name, label in labels.items() if name.startswith("entail")]
        if not entails:
            raise RunStopped(f"{self.name} is not an NLI encoder: its config.json has no label named entailment.")
        self._entails = entails[0]
        self._contradicts = [label for name, label in labels.items() if name.startswith("contradict")]
        if model.config.model_type == "deberta-v2" and model.config.relative_attention:
            for layer in model.base_model.encoder.layer:
                layer.attention.self.register_forward_pre_hook(_only_reachable_positions, with_kwargs=True)
        self._model = _in_full_precision(model.eval())


def _only_reachable_positions(attention: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """DeBERTa projects all 512 relative positions in every layer, which is most of the work for a short pair.

    No two of n tokens are more than n apart, so leaving out the rest changes no score.
    """
    positions = kwargs["rel_embeddings"]
    middle = len(positions) // 2
    reach = attention.pos_ebd_size = min(args[0].shape[1], middle)
    return args, kwargs | {"rel_embeddings": positions[middle - reach : middle + reach]}


def _in_full_precision(model: Any) -> Any:
    """Half precision is slow on a CPU. The word embeddings, half of the weights, are only looked up, so they stay."""
    embeddings = model.get_input_embeddings()
    for parameter in model.parameters():
        if parameter is not embeddings.weight:
            parameter.data = parameter.data.float()
    embeddings.register_forward_hook(lambda _module, _inputs, vectors: vectors.float())
    return model


def _batches(sizes: list[int]) -> Iterator[list[int]]:
    """Groups rows of like length, which keeps padding and memory small."""
    batch: list[int] = []
    for at in sorted(range(len(sizes)), key=sizes.__getitem__):
        padding = sum(sizes[at] - sizes[other] for other in batch)
        if batch and (padding > _MOST_PADDING or (len(batch) + 1) * sizes[at] > _BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch
