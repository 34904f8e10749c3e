"""LoRA on packed rows with TRL's trainer: checkpoints, resumption and several devices are its own."""

import gc
import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from accelerate import PartialState
from huggingface_hub import constants
from peft.helpers import disable_input_dtype_casting

from finetune.training.options import DEFAULT_STUDENT, TrainOptions
from finetune.training.packing import Tokenized, as_tensors, pack, tree_mask
from programs.commands import tell
from programs.errors import RunStopped, UsageError
from programs.models.local.chat import Chat
from programs.models.local.files import folders, weight_files
from programs.models.local.weights import attention_kernels, can_share_beginnings, load_chat, load_config, load_model

# Attention costs the square of a row's length, but a GPU idles on short rows.
_CPU_ROW, _GPU_ROW = 512, 3072
_WARM_UP = 0.05
# PEFT refuses an adapter on the projections of these Mamba models, and one breaks Llama 4's router.
_NO_ADAPTER = "mamba", "mamba2", "falcon_mamba", "falcon_h1", "nemotron_h", "llama4_text"


class PackedTrainer(trl.SFTTrainer):
    """Trains on rows of `packing`, and computes logits only where a reply's token is predicted."""

    loss_is_scaled_for_ga: Any = False
    model: Any

    def __init__(
        self, model: Any, chat: Chat, groups: Sequence[Sequence[Tokenized]], options: TrainOptions, checkpoints: Path
    ) -> None:
        constants.HF_HUB_DISABLE_TELEMETRY = True
        gpu, devices = torch.cuda.is_available(), processes().num_processes
        share = max(1, options.batch_size // devices)
        self.rows = pack(groups, _GPU_ROW if gpu else _CPU_ROW, share if can_share_beginnings(model) else 1)
        # One divisor for all rows, so that a token weighs the same whichever row it is in.
        self._row_weight = sum(sum(example.weights) for row in self.rows for example in row) / len(self.rows)
        settings = trl.SFTConfig(
            output_dir=str(checkpoints),
            num_train_epochs=options.epochs,
            learning_rate=options.learning_rate,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=max(1, round(share * len(self.rows) / sum(map(len, self.rows)))),
            seed=options.train_seed % 2**32,  # NumPy takes no other.
            use_cpu=not gpu,
            bf16=gpu,
            activation_checkpointing=gpu,
            ddp_find_unused_parameters=False,
            save_steps=options.save_steps,
            save_total_limit=1,
            max_length=None,
            dataset_kwargs={"skip_prepare_dataset": True},
            remove_unused_columns=False,
            logging_nan_inf_filter=False,
            disable_tqdm=True,
            report_to="none",
        )
        super().__init__(
            model,
            settings,
            data_collator=lambda batch: as_tensors(self.rows[batch[0]["row"]]),
            # Row numbers alone, so that no text comes near the library's cache.
            train_dataset=datasets.Dataset.from_dict({"row": range(len(self.rows))}),
            processing_class=chat.tokenizer,
            peft_config=lora(options, _beside_the_text(model)),
            callbacks=[_Progress()],
        )
        self.remove_callback(transformers.PrinterCallback)

    def compute_loss(
        self, model: Any, inputs: Any, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        logits = model(
            input_ids=inputs["tokens"][None],
            position_ids=inputs["positions"][None],
            attention_mask=tree_mask(inputs["ends"], torch.bfloat16 if self.args.bf16 else torch.float32),
            logits_to_keep=inputs["places"],
            use_cache=False,
        ).logits[0]
        losses = torch.nn.functional.cross_entropy(logits.float(), inputs["targets"], reduction="none")
        return (losses * inputs["weights"]).sum() / self._row_weight

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        # Given a share, the trainer rounds up, and a warm-up's first step has a rate of 0: a short run would lose it.
        self.args.warmup_steps = int(_WARM_UP * num_training_steps)
        return super().create_scheduler(num_training_steps, optimizer)

    def finish(self) -> None:
        """Trains to the end, from the last whole checkpoint if there is one."""
        with self.accelerator.main_process_first():
            checkpoint = _last_checkpoint(Path(str(self.args.output_dir)))
        try:
            # Autocast already gives the adapter its types; PEFT's own cast would copy every input twice more.
            with attention_kernels(), disable_input_dtype_casting(self.model):
                self.train(resume_from_checkpoint=checkpoint)
        except torch.OutOfMemoryError:
            raise RunStopped("The GPU ran out of memory. Try --load-in-4bit or a smaller student.") from None


class _Progress(transformers.TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.save_steps = args.save_steps  # A resumed run would keep its checkpoint's.

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if state.is_world_process_zero and "loss" in logs:
            tell(f"Step {state.global_step} of {state.max_steps}: loss {logs['loss']:.3f}")


def processes() -> PartialState:
    """This process's place among those that `accelerate launch` started, which also gives it its GPU."""
    return PartialState(cpu=not torch.cuda.is_available())


def disband() -> None:
    """Every process calls this after training, so that none exits or clears up while another is at work."""
    if (state := processes()).num_processes > 1:
        state.wait_for_everyone()
        gc.collect()  # The trainer's wrappers hold the group, whose threads can abort a process at its exit.
        state.destroy_process_group()


def lora(options: TrainOptions, exclude: str | None = None) -> peft.LoraConfig:
    rank = options.lora_rank
    return peft.LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", exclude_modules=exclude, task_type="CAUSAL_LM"
    )


def _beside_the_text(model: Any) -> str | None:
    """A pattern for the modules that see or hear, as in Gemma 3. Text gives them no gradient."""
    if model.config.get_text_config() is model.config:
        return None
    decoder = next(name for name, module in model.named_modules() if module is model.get_decoder())
    return rf"(?!{re.escape(decoder)}\b).*"


def check_base(student: str) -> None:
    """All that can be told without loading the weights."""
    folder, adapter = folders(student)
    if adapter:
        raise UsageError(f"{student} is an adapter. Name a full model, such as the one that --merge writes.")
    kind = load_config(student).model_type
    whole = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if kind in _NO_ADAPTER or type(whole) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise UsageError(
            f"{student} has the architecture {kind}, which cannot be trained as a chat model here. "
            f"Name another --student, such as {DEFAULT_STUDENT}."
        )
    if not weight_files(student):
        raise UsageError(f"{student} has no weights in .safetensors files. Name another --student.")
    load_chat(student)


def load_base(student: str, options: TrainOptions) -> Any:
    if not options.load_in_4bit:
        return load_model(student)
    quantization = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16
    )
    return load_model(student, quantization_config=quantization)


def check_hardware(options: TrainOptions) -> None:
    if options.load_in_4bit and not (torch.cuda.is_available() and transformers.utils.is_bitsandbytes_available()):
        raise UsageError("--load-in-4bit needs a GPU and bitsandbytes: pip install bitsandbytes.")
    if torch.cuda.device_count() > 1 and processes().num_processes == 1:
        raise UsageError(
            "Several GPUs are visible. Use them all with `accelerate launch -m finetune.train ...`, "
            "or one with CUDA_VISIBLE_DEVICES=0."
        )


def _last_checkpoint(folder: Path) -> str | None:
    """Removes any checkpoint that a kill cut short. The trainer's state is the last file that it writes."""
    steps = {}
    for checkpoint in folder.glob("checkpoint-*"):
        try:
            steps[str(checkpoint)] = json.loads((checkpoint / "trainer_state.json").read_bytes())["global_step"]
        except (OSError, ValueError):
            shutil.rmtree(checkpoint)
    return max(steps, key=steps.__getitem__, default=None)
