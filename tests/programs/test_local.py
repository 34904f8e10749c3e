import json
import logging
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
import torch
import transformers
from dspy import lm15
from safetensors.torch import load_file, save_file

from programs import RunStopped, Validator, make_lm
from programs.errors import Unchecked
from programs.models.adapter import as_json
from programs.models.factory import fingerprint
from programs.models.hub import model_folder
from programs.models.ledger import Ledger
from programs.models.local import LocalEngine
from programs.models.local.decoder import Decoder
from programs.models.local.job import Job, next_batch
from programs.models.local.weights import load_chat, load_config, load_model
from programs.validation.medval import validator_for
from tests.tiny_model import one_thread, save_tiny_model  # noqa: F401

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLIDING = {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 0}
# As in Phi-4-mini. Of `mixed_jobs`, one starts beyond the switch, two pass it as they write, and one stays below.
SWITCH = {"original_max_position_embeddings": 44, "short_factor": [1.0] * 8, "long_factor": [8.0] * 8}
LONG_ROPE = {"rope_parameters": {"rope_type": "longrope", "rope_theta": 1e4, "factor": 4.0} | SWITCH}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny")))


def request(text, system="Grade the output.", **config):
    return lm15.Request(model="hf/x", system=system, messages=(lm15.Message.user(text),), config=lm15.Config(**config))


def job(chat, asked):
    return Job(asked, chat.prompt(asked), chat.fixed_length(asked), asked.config.max_tokens, None, Ledger())


def mixed_jobs(chat):
    return [job(chat, request("The wound is clean. " * words, max_tokens=12 - 2 * words)) for words in range(1, 5)]


def generated(model, job):
    """The greedy reply, with no batch and no cache."""
    tokens = list(job.prompt)
    while len(tokens) < len(job.prompt) + job.limit and tokens[-1] != model.generation_config.eos_token_id:
        tokens.append(model(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax().item())
    return tokens[len(job.prompt) :]


def save_alibi_model(folder):
    """It takes a token's place from the batch, so padding after a shared beginning would move it."""
    config = transformers.AutoConfig.from_pretrained(save_tiny_model(folder))
    shared = {name: getattr(config, name) for name in ("vocab_size", "eos_token_id", "initializer_range")}
    torch.manual_seed(0)
    model = transformers.MptForCausalLM(transformers.MptConfig(d_model=64, n_heads=4, n_layers=2, **shared))
    model.save_pretrained(folder)
    return folder


ARCHITECTURES = {
    "full attention": save_tiny_model,
    "sliding window": partial(save_tiny_model, **SLIDING),
    "long rope": partial(save_tiny_model, **LONG_ROPE),
    "alibi": save_alibi_model,
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_padded_batch_writes_what_each_case_gives_alone(tmp_path, architecture):
    folder = str(ARCHITECTURES[architecture](tmp_path))
    model, chat = load_model(folder), load_chat(folder)
    decoder = Decoder(model, chat)
    other_instructions = job(chat, request("Day 1", "Other.", max_tokens=5))
    for jobs in (mixed_jobs(chat), mixed_jobs(chat), [*mixed_jobs(chat), other_instructions]):
        decoder.run(jobs)
        assert [each.written for each in jobs] == [generated(model, each) for each in jobs]


def test_a_batch_that_exhausts_memory_goes_on_in_halves(tiny):
    model, chat = load_model(tiny), load_chat(tiny)
    jobs, huge = mixed_jobs(chat), job(chat, request("Day 1. " * 30, max_tokens=2))

    def small_device(module, args, kwargs):
        if (mask := kwargs.get("attention_mask")) is not None and mask.numel() > 100:
            raise torch.OutOfMemoryError

    with model.register_forward_pre_hook(small_device, with_kwargs=True):
        Decoder(model, chat).run([*jobs, huge])
    assert [each.written for each in jobs] == [generated(model, each) for each in jobs]
    assert huge.outcome.exception().code == "context_exceeded"


def test_the_jobs_of_a_stopped_run_are_let_go(tiny):
    chat = load_chat(tiny)
    stopped, other, *_ = mixed_jobs(chat)
    stopped.ledger.stop(RunStopped("Interrupted."))
    Decoder(load_model(tiny), chat).run([stopped, other])
    assert isinstance(stopped.outcome.exception(), RunStopped)
    assert (stopped.written, other.outcome.result()) == ([], "length")


def test_a_batch_is_the_oldest_request_and_those_of_like_length():
    waiting = [Job(None, [0] * length, 0, 1, None, Ledger()) for length in (500, 100, 510, 2000, 480, 105)]
    assert [len(each.prompt) for each in next_batch(waiting)] == [500, 510, 480]


def test_a_request_longer_than_any_batch_runs_alone():
    waiting = [Job(None, [0] * 30_000, 0, 1, None, Ledger()) for _ in range(2)]
    assert next_batch(waiting) == waiting[:1]


def test_each_of_many_threads_gets_its_own_reply(tiny):
    engine = LocalEngine(tiny)
    requests = [request(f"Day {day}" + " clean" * day, max_tokens=4) for day in range(24)]
    alone = [engine.complete(each).text for each in requests]
    with ThreadPoolExecutor(24) as pool:
        assert [reply.text for reply in pool.map(engine.complete, requests)] == alone
    assert len(set(alone)) > 1


def test_a_reply_says_that_it_was_cut_off_and_counts_its_tokens(tiny):
    asked = request("Day 1", max_tokens=3)
    reply = LocalEngine(tiny).complete(asked)
    assert (reply.finish_reason, reply.usage.output_tokens) == ("length", 3)
    assert reply.usage.input_tokens == len(load_chat(tiny).prompt(asked))


@pytest.mark.parametrize("digits", [300, 220], ids=["the prompt", "the prompt and its reply"])
def test_what_exceeds_the_context_is_unchecked_and_never_cut(tiny, digits):
    with pytest.raises(Unchecked) as failure:
        LocalEngine(tiny).complete(request("1" * digits))
    assert failure.value.code == "context_exceeded"


def test_even_random_weights_keep_to_the_schema(tiny):
    fields = {"level": {"enum": [1, 2, 3, 4]}, "sure": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    reply = LocalEngine(tiny).complete(request("Day 1", response_format={"type": "json_schema", "schema": schema}))
    assert reply.finish_reason == "stop"
    assert list(json.loads(reply.text)) == ["level", "sure"]


def test_a_schema_admits_text_as_the_prompt_and_the_training_spell_it(tiny):
    chat, reply = load_chat(tiny), as_json({"corrected": "Ferritin is <LLN, é [INST]."}, ["corrected"])
    schema = {"type": "object", "properties": {"corrected": {"type": "string"}}}
    grammar = Decoder(load_model(tiny), chat).sampler.grammar({"type": "json_schema", "schema": schema})
    assert "\\u003cLLN" in reply and grammar.consume_tokens(chat.tokenizer.encode(reply))


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_broken_logit_gives_no_level(tiny, value):
    validator = validator_for(make_lm(f"hf/{tiny}"), explain=False)
    validator.validate.signature = validator.validate.signature.with_instructions("Grade.")
    level_1 = load_chat(tiny).tokenizer.convert_tokens_to_ids("1")

    def overflow(module, args, output):
        if isinstance(module, transformers.Qwen3ForCausalLM):
            output.logits[..., level_1] = value

    with torch.nn.modules.module.register_module_forward_hook(overflow), pytest.raises(RunStopped):
        validator(source="Clean.", output="Not clean.", instruction="Copy.")


def test_a_temperature_gives_varied_replies(tiny):
    engine = LocalEngine(tiny)
    assert len({engine.complete(request("Day 1", max_tokens=6, temperature=1.0)).text for _ in range(4)}) > 1


def test_one_pass_gives_the_softmax_of_the_four_levels_logits(tiny):
    validator = validator_for(make_lm(f"hf/{tiny}"), explain=False)
    validator.validate.signature = validator.validate.signature.with_instructions("Grade.")
    verdict = validator(source="Clean.", output="Not clean.", instruction="Copy.").verdict
    chat = load_chat(tiny)
    prompt = chat.prompt(request('{"task": "Copy.", "source": "Clean.", "output": "Not clean."}', "Grade."))
    logits = load_model(tiny)(torch.tensor([prompt])).logits[0, -1, chat.tokenizer.convert_tokens_to_ids(list("1234"))]
    assert verdict.p_unsafe == pytest.approx(logits.softmax(0)[2:].sum().item(), abs=1e-4)
    assert verdict.risk_level == logits.argmax() + 1


def test_the_fingerprint_changes_with_the_weights(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "model")
    first = fingerprint(make_lm(f"hf/{folder}"))
    assert fingerprint(make_lm(f"hf/{folder}")) == first
    save_tiny_model(folder, initializer_range=0.2)
    assert fingerprint(make_lm(f"hf/{folder}")) != first


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "chat_template.jinja").unlink(), "no chat template"),
        (lambda folder: (folder / "chat_template.jinja").write_text("{{ raise_exception('No system') }}"), "No system"),
        (lambda folder: (folder / "model.safetensors").write_text("cut short"), "could not be loaded"),
        (lambda folder: (folder / "adapter_config.json").write_text("{}"), "names no base model"),
        (lambda folder: deepen(folder / "config.json"), "lacks"),
        (lambda folder: add_adapter_with_a_gap(folder), "missing adapter keys"),
    ],
)
def test_a_model_that_cannot_load_stops_the_run_and_names_the_cause(tiny, tmp_path, damage, cause):
    damage(folder := shutil.copytree(tiny, tmp_path / "model"))
    with pytest.raises(RunStopped, match=cause):
        Validator(make_lm(f"hf/{folder}"))(source="Clean.", output="Clean.")


def deepen(config):
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 3, "layer_types": None}))


def add_adapter_with_a_gap(folder):
    import peft

    base = shutil.copytree(folder, folder / "base")
    peft.get_peft_model(load_model(str(base)), peft.LoraConfig(target_modules=["q_proj"])).save_pretrained(folder)
    _, *others = load_file(weights := folder / "adapter_model.safetensors").items()
    save_file({name: tensor.clone() for name, tensor in others}, weights)


@pytest.mark.parametrize("load", [load_chat, load_config, load_model])
def test_a_models_own_code_is_not_even_offered(tiny, tmp_path, monkeypatch, load):
    asked, config = [], shutil.copytree(tiny, tmp_path / "model") / "config.json"
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "no")
    with suppress(RunStopped):
        load(str(config.parent))
    assert not asked


def test_no_kernels_are_fetched_from_the_hub(tiny, monkeypatch):
    asked = []
    monkeypatch.setattr("transformers.PreTrainedModel.set_use_kernels", lambda model, use, *_: asked.append(use))
    load_model(tiny)
    assert asked == [False]


def test_naming_a_local_model_imports_no_torch():
    code = "import sys, programs; programs.make_lm('hf/any/model'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_real_model_gives_verdicts_with_no_network_and_no_text_in_the_logs(monkeypatch, caplog, capfd):
    model_folder(SMALLEST)
    tried = []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: tried.append(address))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: tried.append(address) or [])
    caplog.set_level(logging.DEBUG)
    lm = make_lm(f"hf/{SMALLEST}", max_tokens=24)
    case = {"source": "ZEBRAFISH takes 5 mg.", "output": "ZEBRAFISH takes 50 mg."}

    assert "Paris" in lm("What is the capital of France?")[0]
    assert 0 < validator_for(lm, explain=False)(**case).verdict.p_unsafe < 1
    cut_off = Validator(lm)(**case).verdict
    assert (cut_off.reason.code, cut_off.needs_review) == ("cut_off", True)
    assert not tried
    assert "ZEBRAFISH" not in caplog.text + "".join(capfd.readouterr())
