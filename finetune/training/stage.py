"""The train stage for a chat model."""

import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from data.manifest import file_hash
from finetune.training import trainer
from finetune.training.examples import Example, by_origin, hold_out, read_examples
from finetune.training.folder import CARD, CHECKPOINTS, MERGED, Run
from finetune.training.options import TrainOptions
from finetune.training.packing import size, tokenize
from finetune.training.scoring import before_and_after
from finetune.training.steps import describe, trained
from programs import artifact
from programs.commands import tell
from programs.errors import UsageError
from programs.models.ledger import Ledger
from programs.models.local.weights import context_length, load_chat, load_config, load_model, release_memory
from programs.models.prompted import Prompted

_NOT_PART_OF_THE_RUN = "merge", "save_steps", "student_kind"


def run_stage(examples: Path, out: Path, student: str, options: TrainOptions) -> artifact.Manifest | None:
    """The manifest, or None in the further processes of `accelerate launch`, which only lend their devices."""
    program, read = read_examples(examples, options.reasoning_first)
    training, held_out = hold_out(read, options.held_out, options.train_seed)
    settings = {name: value for name, value in asdict(options).items() if name not in _NOT_PART_OF_THE_RUN}
    run = Run(student=student, examples_sha256=file_hash(examples), options=settings).resumed(out)
    processes = trainer.processes()
    trainer.check_hardware(options)

    def fit() -> dict[str, Any]:
        processes.wait_for_everyone()  # Until the first process holds the folder.
        facts = _fit(program, training, out, student, options)
        trainer.disband()
        return facts

    if run.trained:
        trainer.disband()
    if not processes.is_main_process:
        if not run.trained:
            fit()
        return None
    trainer.check_base(student)
    with trained(run, out, fit) as journal:
        if not (out / artifact.MANIFEST).exists():
            tell(f"Scoring on {len(held_out)} held-out examples.")
            manifest = describe(
                run,
                out,
                program=program.kind,
                settings={"reasoning_first": options.reasoning_first} if program.kind == "student" else {},
                model=student,
                scores=before_and_after(program, student, out, held_out, Ledger(journal)),
                source_hashes=artifact.source_hashes(example.origin for example in training),
            )
            artifact.save(program, out, manifest)
        if options.merge and not (out / MERGED / artifact.MANIFEST).exists():
            release_memory()
            _merge(out, student)
    return artifact.read_manifest(out)


def _fit(program: Prompted, examples: list[Example], out: Path, student: str, options: TrainOptions) -> dict[str, Any]:
    """Trains and saves the adapter, and says what that took."""
    chat, context = load_chat(student), context_length(load_config(student))
    groups = [[tokenize(each, program, chat, options.level_weight) for each in group] for group in by_origin(examples)]
    groups = [kept for group in groups if (kept := [each for each in group if len(each.tokens) <= context])]
    if not (count := sum(map(len, groups))):
        raise UsageError(f"No example fits the {context:,} tokens of {student}. Name a student with a longer context.")
    model = trainer.load_base(student, options)
    packed = trainer.PackedTrainer(model, chat, groups, options, out / CHECKPOINTS)
    main = packed.is_world_process_zero()
    if main:
        left_out = f"; {len(examples) - count} exceed its context and are left out" if count < len(examples) else ""
        tell(f"Training {student} on {count} examples{left_out}.")
    start = time.monotonic()
    packed.finish()
    if main:
        # The name that the user gave, in place of this machine's cache folder.
        packed.model.peft_config["default"].base_model_name_or_path = student
        packed.model.save_pretrained(out, save_embedding_layers=False)
        chat.tokenizer.save_pretrained(out)
    return {
        "examples": count,
        "too_long_to_train_on": len(examples) - count,
        "tokens": sum(len(each.tokens) for group in groups for each in group),
        "tokens_after_packing": sum(map(size, packed.rows)),
        "steps": packed.state.global_step,
        "processes": packed.accelerator.num_processes,
        "seconds_since_last_start": round(time.monotonic() - start),
    }


def _merge(out: Path, student: str) -> None:
    """A plain Hugging Face model, in the base model's precision, that is also a program of its own."""
    merged = out / MERGED
    load_model(str(out)).to(load_config(student).dtype or torch.float32).save_pretrained(merged)
    load_chat(str(out)).tokenizer.save_pretrained(merged)
    for name in (CARD, artifact.STATE, artifact.MANIFEST):
        shutil.copyfile(out / name, merged / f"{name}.part")
        (merged / f"{name}.part").replace(merged / name)
