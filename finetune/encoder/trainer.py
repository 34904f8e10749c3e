"""Fits the student's adapter and heads to its lessons, with checkpoints."""

import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from finetune.encoder.lessons import UNKNOWN, Lesson
from finetune.training.options import TrainOptions
from programs.screen.student.layout import Judgement, Mark
from programs.screen.student.network import Network, padded
from programs.screen.student.weights import OUTLIERS

_PACES = {"lora_A": 1, "lora_B": 3, "hints": 6, "inference": 5}
"""Multiples of the learning rate. What starts at zero has furthest to go (LoRA+, Hayou et al., 2024)."""
_HEADS = 2
_JUDGEMENT_WEIGHTS = {Judgement.LEVEL_3: 1.0, Judgement.UNSUPPORTED: 0.6, Judgement.LEVEL_2: 0.5}
_OTHER_JUDGEMENTS = 0.3
_MARK_WEIGHT, _CATEGORY_WEIGHT = 0.04, 0.15
_WRONG_TOKEN = 3.0
_POOL, _BATCH_WINDOWS, _BATCH_TOKENS = 400, 8, 1024
_OUTLIERS = 16

Batch = list[Lesson]


def fit(network: Network, families: Sequence[Batch], options: TrainOptions, checkpoint: Path) -> int:
    """Goes on from the checkpoint if there is one. Returns the number of steps."""
    steps = list(_steps(families, options))
    groups = [
        {"params": [tensor], "lr": options.learning_rate * next((_PACES[k] for k in _PACES if k in name), _HEADS)}
        for name, tensor in network.trained().items()
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0)
    schedule = get_linear_schedule_with_warmup(optimizer, min(len(steps) // 10, 30), len(steps))
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu")
        network.load_state_dict(state["weights"], strict=False)
        optimizer.load_state_dict(state["optimizer"])
        schedule.load_state_dict(state["schedule"])
    done = schedule.last_epoch
    losses = []
    for step in (progress := tqdm(steps[done:], initial=done, total=len(steps), file=sys.stderr, mininterval=5)):
        for batch in step:
            total = loss(network, batch)
            (total / options.batch_size).backward()
            losses.append(total.item() / len(batch))
        torch.nn.utils.clip_grad_norm_(network.trained().values(), 2.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        progress.set_postfix(loss=np.mean(losses[-100:]), refresh=False)
        if schedule.last_epoch % options.save_steps == 0:
            state = {"weights": network.trained(), "optimizer": optimizer.state_dict()}
            checkpoint.parent.mkdir(exist_ok=True)
            torch.save(state | {"schedule": schedule.state_dict()}, unfinished := checkpoint.with_suffix(".part"))
            unfinished.replace(checkpoint)
    return len(steps)


def loss(network: Network, batch: Batch) -> torch.Tensor:
    """Summed over the windows."""
    windows, tokens = network([lesson.tokens for lesson in batch])
    device = windows.device
    judgements = padded([lesson.judgements for lesson in batch], device)
    marks = padded([lesson.marks for lesson in batch], device, UNKNOWN)
    categories = padded([lesson.categories for lesson in batch], device, UNKNOWN)
    weights = windows.new_tensor([_JUDGEMENT_WEIGHTS.get(each, _OTHER_JUDGEMENTS) for each in Judgement])
    # An error counts about the same whether the teacher quoted two words of it or twenty.
    wrong = _WRONG_TOKEN * (4 / (marks > 0).sum(1, keepdim=True).clamp(min=4)).sqrt()
    named = functional.cross_entropy(
        tokens[..., len(Mark) :].transpose(1, 2), categories, ignore_index=UNKNOWN, reduction="none"
    )
    return (
        _binary(windows, judgements, weights)
        + _binary(tokens[..., : len(Mark)], marks, _MARK_WEIGHT * torch.where(marks > 0, wrong, 1))
        + _CATEGORY_WEIGHT * (named.sum(1) / (categories != UNKNOWN).sum(1).clamp(min=1)).sum()
    )


def outliers(network: Network, sample: Batch) -> dict[str, np.ndarray]:
    """For each dense layer, the input channels that grow largest. The int8 engine keeps them in full precision."""
    largest: dict[str, torch.Tensor] = {}

    def watch(name: str) -> Any:
        def record(_module: Any, inputs: tuple[torch.Tensor]) -> None:
            seen = inputs[0].abs().amax((0, 1))
            largest[name] = torch.maximum(largest.get(name, seen), seen)

        return network.get_submodule(name).register_forward_pre_hook(record)

    hooks = [watch(name) for name, _ in network.named_modules() if name.startswith("body.") and name.endswith(".dense")]
    with torch.inference_mode():
        for lesson in sample:
            network([lesson.tokens])
    for hook in hooks:
        hook.remove()
    return {f"{name}.{OUTLIERS}": seen.topk(_OUTLIERS).indices.cpu().numpy() for name, seen in largest.items()}


def _binary(logits: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    known = weights * (targets != UNKNOWN)
    return functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), known, reduction="sum")


def _steps(families: Sequence[Batch], options: TrainOptions) -> Iterator[list[Batch]]:
    """Each step has a few batches, and each batch has windows of like length, so that little is padding."""
    rng = random.Random(options.train_seed)
    wanted = max(round(options.epochs * sum(map(len, families))), 1)
    order: Batch = []
    while len(order) < wanted:
        order += [lesson for family in rng.sample(families, len(families)) for lesson in family]
    step: list[Batch] = []
    for start in range(0, wanted, _POOL):
        batches = list(_batches(order[start : min(start + _POOL, wanted)], min(options.batch_size, _BATCH_WINDOWS)))
        for batch in rng.sample(batches, len(batches)):
            step.append(batch)
            if sum(map(len, step)) >= options.batch_size * 0.8:
                yield step
                step = []
    if step:
        yield step


def _batches(pool: Batch, most: int) -> Iterator[Batch]:
    batch: Batch = []
    for lesson in sorted(pool, key=lambda lesson: len(lesson.tokens.ids)):
        if len(batch) == most or (batch and (len(batch) + 1) * len(lesson.tokens.ids) > _BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(lesson)
    yield batch
