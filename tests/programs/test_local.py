import json
import logging
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from dspy import lm15

from programs import RunStopped, Validator, make_lm
from programs.errors import Unchecked
from programs.models.factory import fingerprint
from programs.models.hub import model_folder
from programs.models.ledger import Ledger
from programs.models.local import LocalEngine
from programs.models.local.decoder import Decoder
from programs.models.local.job import Job, next_batch
from programs.models.local.weights import load_chat, load_model
from programs.validation.medval import validator_for
from tests.tiny_model import one_thread, save_tiny_model  # noqa: F401

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLIDING = {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 0}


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
    prompt = torch.tensor([job.prompt])
    tokens = model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=job.limit)
    return tokens[0, len(job.prompt) :].tolist()


@pytest.mark.parametrize("settings", [{}, SLIDING], ids=["full attention", "sliding window"])
def test_a_padded_batch_writes_what_generate_writes_for_each_case_alone(tmp_path, settings):
    folder = str(save_tiny_model(tmp_path, **settings))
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
    ],
)
def test_a_model_that_cannot_load_stops_the_run_and_names_the_cause(tiny, tmp_path, damage, cause):
    damage(folder := shutil.copytree(tiny, tmp_path / "model"))
    with pytest.raises(RunStopped, match=cause):
        Validator(make_lm(f"hf/{folder}"))(source="Clean.", output="Clean.")


def deepen(config):
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 3, "layer_types": None}))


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
