"""The train stage for an encoder student."""

import os
import random
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.numpy import save

from data.manifest import file_hash
from data.runner import run
from finetune.encoder import trainer
from finetune.encoder.lessons import lessons
from finetune.training.examples import Example, by_origin, families, hold_out, read_examples
from finetune.training.folder import CHECKPOINTS, Run
from finetune.training.options import TrainOptions
from finetune.training.scoring import compared
from finetune.training.steps import describe, trained
from programs import artifact
from programs.commands import tell
from programs.errors import UsageError
from programs.models.hub import model_folder
from programs.screen.risk import UNCALIBRATED
from programs.screen.screen import BUILT_IN, Screen
from programs.screen.student.network import Network
from programs.screen.student.weights import SHAPE, WEIGHTS, Pretrained, Shape, Weights
from programs.screen.wording import Wording

_SETTINGS = "student_kind", "epochs", "learning_rate", "batch_size", "lora_rank", "held_out", "train_seed"
_SAMPLE = 32


def run_stage(examples: Path, out: Path, student: str | None, options: TrainOptions) -> artifact.Manifest:
    """`student` is a DeBERTa-v3 encoder, an earlier encoder student to go on from, or None for the built-in one."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise UsageError("An encoder student trains in one process. Run the command without accelerate launch.")
    program, read = read_examples(examples)
    if program.kind != "student":
        raise UsageError(f"{examples} teaches the corrector, which an encoder cannot become.")
    start = _start(student)
    training, held_out = hold_out(read, options.held_out, options.train_seed)
    settings = {name: getattr(options, name) for name in _SETTINGS}
    job = Run(student=student or "the screen", examples_sha256=file_hash(examples), options=settings).resumed(out)
    with trained(job, out, partial(_fit, training, out, start, job.student, options)):
        if not (out / artifact.MANIFEST).exists():
            tell(f"Scoring on {len(held_out)} held-out examples.")
            result, learned = Screen(student=out), start.training_sources() if start else set()
            manifest = describe(
                job,
                out,
                program="screen",
                model=result.encoder.name,
                scores=_scores(start, result, held_out),
                source_hashes=sorted(learned.union(artifact.source_hashes(each.origin for each in training))),
            )
            manifest.write_json(out / artifact.MANIFEST)
    return artifact.read_manifest(out)


def check_encoder(student: str | None, options: TrainOptions) -> None:
    """All that can be told without building the network."""
    _, pretrained = _base(_start(student), student or "", options)
    Wording(pretrained.folder)


def _start(student: str | None) -> Screen | None:
    """The screen to go on from, or None to start afresh."""
    return Screen(student=student or BUILT_IN) if not student or (Path(student) / SHAPE).exists() else None


def _base(start: Screen | None, encoder: str, options: TrainOptions) -> tuple[Shape, Pretrained]:
    if start:
        shape = start.encoder.shape
        if options.lora_rank != shape.rank:
            raise UsageError(f"Training goes on from an adapter of rank {shape.rank}. Leave --lora-rank at that.")
        pretrained = Pretrained(model_folder(shape.encoder))
    else:
        pretrained = Pretrained(model_folder(encoder))
        frozen = pretrained.config["num_hidden_layers"] * 5 // 12
        shape = Shape(encoder=encoder, fingerprint=pretrained.fingerprint, frozen=frozen, rank=options.lora_rank)
    return shape, pretrained


def _network(start: Screen | None, encoder: str, options: TrainOptions) -> tuple[Network, Shape, Wording]:
    shape, pretrained = _base(start, encoder, options)
    torch.manual_seed(options.train_seed)
    network = Network(shape, pretrained)
    if start:
        network.take(Weights(start.encoder.student, shape, pretrained).own)
    return network.to("cuda" if torch.cuda.is_available() else "cpu"), shape, Wording(pretrained.folder)


def _fit(
    examples: Sequence[Example], out: Path, start: Screen | None, encoder: str, options: TrainOptions
) -> dict[str, Any]:
    """Trains and saves the student, and says what that took."""
    network, shape, wording = _network(start, encoder, options)
    rng, origins = random.Random(options.train_seed), by_origin(examples)
    taught = [family for relatives in origins if (family := lessons(relatives, wording, rng))]
    if not (windows := [lesson for family in taught for lesson in family]):
        raise UsageError("The screen can read none of the examples. docs/screen.md lists what it leaves unchecked.")
    unread = f"; it cannot read {len(origins) - len(taught)} more" if len(taught) < len(origins) else ""
    tell(f"Training on {len(windows)} windows of {len(taught)} sources{unread}.")
    begun = time.monotonic()
    steps = trainer.fit(network, taught, options, out / CHECKPOINTS / "latest.pt")
    weights = {name: tensor.detach().half().cpu().numpy() for name, tensor in network.trained().items()}
    (out / WEIGHTS).write_bytes(save(weights | trainer.outliers(network, rng.choices(windows, k=_SAMPLE))))
    shape.write_json(out / SHAPE)
    (start.calibration if start else UNCALIBRATED).write(out)
    return {
        "sources": len(taught),
        "sources_it_cannot_read": len(origins) - len(taught),
        "windows": len(windows),
        "tokens": sum(len(lesson.tokens.ids) for lesson in windows),
        "steps": steps,
        "seconds_since_last_start": round(time.monotonic() - begun),
    }


def _scores(start: Screen | None, result: Screen, examples: Sequence[Example]) -> dict[str, Any]:
    cases = [example.case for example in examples if example.case]
    before, after = list(run(start, cases)) if start else None, list(run(result, cases))
    levels = [example.outputs["risk_level"] for example in examples]
    return {"held_out": len(examples)} | compared(before, after, levels, families(examples))
