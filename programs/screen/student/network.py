"""The student in torch, which trains it and runs it on a GPU."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import DebertaV2ForSequenceClassification
from transformers.utils import logging

from programs.screen.student.layout import CATEGORIES, Hint, Judgement, Logits, Mark, Tokens
from programs.screen.student.weights import Pretrained, Shape, Weights

_PRIOR = {"entailment": -0.3, "contradiction": 0.2}
"""Training starts from the encoder's own inference, which holds up better on text unlike the examples."""
_BASE_RATES = {Judgement.LEVEL_2: 0.2, Judgement.LEVEL_3: -0.4, Judgement.LEVEL_4: -1.8, Judgement.OMITTED: -2.0}


class Network(nn.Module):
    """Only the adapter, the hints' embeddings and the heads are trained."""

    def __init__(self, shape: Shape, pretrained: Pretrained) -> None:
        super().__init__()
        logging.disable_progress_bar()
        model = DebertaV2ForSequenceClassification.from_pretrained(
            pretrained.folder, dtype=torch.float32, local_files_only=True
        ).requires_grad_(False)
        body, self.pooler, self.classifier = model.deberta, model.pooler, model.classifier
        tuned = "|".join(map(str, range(shape.frozen, len(body.encoder.layer))))
        adapter = LoraConfig(
            r=shape.rank, lora_alpha=shape.rank, target_modules=rf"encoder\.layer\.({tuned})\..*(_proj|dense)"
        )
        self.body: Any = inject_adapter_in_model(adapter, body)
        for layer in body.encoder.layer:
            layer.attention.self.register_forward_pre_hook(_only_reachable_positions, with_kwargs=True)
        self.frozen = shape.frozen
        width = body.config.hidden_size
        self.hints = nn.Linear(len(Hint), width, bias=False)
        self.window = nn.Linear(2 * width, len(Judgement))
        self.inference = nn.Linear(len(pretrained.labels), len(Judgement), bias=False)
        self.tokens = nn.Linear(width, len(Mark) + len(CATEGORIES))
        for part in (self.hints, self.window, self.tokens):
            nn.init.zeros_(part.weight)
        self.inference.weight.data[:] = torch.tensor([_PRIOR.get(label, 0.0) for label in pretrained.labels])
        self.inference.weight.data[Judgement.OMITTED] = 0
        self.window.bias.data[:] = torch.tensor([_BASE_RATES.get(each, -1.0) for each in Judgement])
        nn.init.constant_(self.tokens.bias, -3)
        self.eval()  # No dropout: each example is seen once or twice, and drawing the masks is slow on a CPU.

    def forward(self, batch: Sequence[Tokens]) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits of each window, and of each token, padded to the longest window."""
        ids, hints, present = (
            padded(arrays, self.hints.weight.device)
            for arrays in zip(*((each.ids, each.hints, np.ones_like(each.ids)) for each in batch), strict=True)
        )
        encoder = self.body.encoder
        # oneDNN keeps a kernel for every shape that it meets, so memory would grow with the run.
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            states = self.body.embeddings(input_ids=ids, mask=present)
            mask = encoder.get_attention_mask(present)
            shared = {"relative_pos": encoder.get_rel_pos(states), "rel_embeddings": encoder.get_rel_embedding()}
            *layers, last = encoder.layer
            for at, layer in enumerate(layers):
                states, _ = layer(states + self.hints(hints) if at == self.frozen else states, mask, **shared)
            # The last layer serves only the first token, from which the encoder infers entailment.
            first = last.attention.output(last.attention.self(states, mask, **shared)[0][:, :1], states[:, :1])
            inferred = self.classifier(self.pooler(last.output(last.intermediate(first), first)))
        tokens = self.tokens(states)
        # A window is judged by its output as a whole, and by the words that look most wrong.
        evenly = hints[..., Hint.OUTPUT] / hints[..., Hint.OUTPUT].sum(1, keepdim=True)
        by_doubt = tokens[..., Mark.WRONG].masked_fill(present == 0, -torch.inf).softmax(1)
        pooled = (torch.stack([evenly, by_doubt], 1) @ states).flatten(1)
        return self.window(pooled) + self.inference(inferred), tokens

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def take(self, own: dict[str, np.ndarray]) -> None:
        for name, parameter in self.trained().items():
            parameter.data.copy_(torch.from_numpy(own[name]))


class TorchEngine:
    """Runs a student in full precision."""

    def __init__(self, weights: Weights, device: str) -> None:
        self._network = Network(weights.shape, weights.pretrained)
        self._network.take(weights.own)
        self._network.to(device)
        self._lock = threading.Lock()

    def __call__(self, tokens: Tokens) -> Logits:
        with self._lock, torch.inference_mode():
            return Logits(*(logits[0].cpu().numpy() for logits in self._network([tokens])))


def padded(arrays: Sequence[np.ndarray], device: torch.device, fill: int = 0) -> torch.Tensor:
    return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True, padding_value=fill).to(device)


def _only_reachable_positions(attention: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """DeBERTa projects all 512 relative positions in every layer, which is much of the work for a short window.

    No two of n tokens are more than n apart, so leaving out the rest changes no score.
    """
    positions = kwargs["rel_embeddings"]
    middle = len(positions) // 2
    reach = attention.pos_ebd_size = min(args[0].shape[1], middle)
    return args, kwargs | {"rel_embeddings": positions[middle - reach : middle + reach]}
