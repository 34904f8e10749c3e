"""Loads a chat model from disk: bf16 on a GPU, fp32 on a CPU."""

import gc
import math
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
import transformers
from dspy import lm15
from dspy.adapters.base import Prompt
from torch.nn.attention import SDPBackend, sdpa_kernel

from programs.errors import RunStopped
from programs.models.local.chat import Chat
from programs.models.local.files import folders

# Loading changes torch's defaults for the whole process, and an ensemble loads from several threads.
_ONE_LOAD = threading.Lock()


def load_chat(name: str) -> Chat:
    base, adapter = folders(name)
    folder = adapter if adapter and (adapter / "tokenizer_config.json").exists() else base
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise RunStopped(f"The model {name} has no chat template. Name an instruction-tuned model.")
        chat = Chat(tokenizer)
        # A template that refuses a system message would fail every case alike.
        chat.prompt(Prompt(system="Check.", messages=(lm15.Message.user("Text."),)))
    return chat


def load_config(name: str) -> Any:
    with _loading(name):
        return transformers.AutoConfig.from_pretrained(folders(name)[0], trust_remote_code=False).get_text_config()


def load_model(name: str, **options: Any) -> Any:
    """The model, with its adapter merged in if it is one. `options` go to `from_pretrained`."""
    base, adapter = folders(name)
    gpu = torch.cuda.is_available()
    defaults = {"dtype": torch.bfloat16, "device_map": torch.cuda.current_device()} if gpu else {"dtype": torch.float32}
    with _loading(name):
        # On a GPU, Transformers would otherwise fetch kernels from the hub and run them.
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
            base,
            trust_remote_code=False,
            use_safetensors=True,
            use_kernels=False,
            output_loading_info=True,
            **defaults | options,
        )
        model, report = loaded
        if report["missing_keys"]:  # Transformers would fill them with random numbers.
            raise RunStopped(f"The model {name} lacks {len(report['missing_keys'])} of a chat model's weights.")
        if adapter:
            import peft

            # PEFT would only warn of weights that are missing, and run the untrained model in their place.
            model = peft.PeftModel.from_pretrained(model, adapter, local_files_only=True, strict_adapter_check="error")
            model = model.merge_and_unload()
    return model.eval()


def release_memory() -> None:
    """Frees the models that are no longer in use, which their reference cycles keep alive."""
    gc.collect()
    torch.cuda.empty_cache()


def context_length(config: Any) -> int:
    return getattr(config, "max_position_embeddings", None) or 2**31


def rope_switch(config: Any) -> float:
    """The length beyond which LongRoPE, as in Phi-4-mini, encodes all of a batch's positions anew."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else math.inf


def can_share_beginnings(model: Any) -> bool:
    """Whether a mask and positions alone decide what a token sees, so that texts can share the work on a beginning."""
    config = model.config.get_text_config()
    return (
        model.is_backend_compatible()  # Older architectures, such as those with ALiBi, ignore the positions.
        and rope_switch(config) == math.inf
        and all(type(layer) is transformers.DynamicLayer for layer in transformers.DynamicCache(config=config).layers)
    )


def attention_kernels() -> AbstractContextManager[None]:
    """All but cuDNN's, which plans afresh for each new length, and here nearly every length is new."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        with _ONE_LOAD:
            yield
    except RunStopped:
        raise
    except Exception as error:  # Each library has its own errors, and no patient text is in reach yet.
        cause = str(error).strip().partition("\n")[0]
        raise RunStopped(f"The model {name} could not be loaded ({type(error).__name__}: {cause})") from error
