"""Against a real llama-server. Its model is tiny, so these show that the parts fit, and nothing about quality."""

from programs import Validator, artifact, load, make_lm
from tests.files import doses, read_jsonl, write_jsonl
from tests.llama_server import CONTEXT


def options(llama):
    return "--model", "openai/smol", "--api-base", llama, "--max-tokens", 300, "--concurrency", 1


def test_real_server_follows_the_schema(cli, llama):
    cli("validate", write_jsonl("in.jsonl", doses(4)), "-o", "out.jsonl", *options(llama))
    verdicts = read_jsonl("out.jsonl")
    assert len(verdicts) == 4 and any(verdict["risk_level"] in (1, 2, 3, 4) for verdict in verdicts)


def test_real_server_past_its_context_or_token_limit_is_unchecked(llama):
    validator = Validator(make_lm("openai/smol", api_base=llama, max_tokens=3))
    assert validator(source="No fever. " * CONTEXT, output="Fever.").verdict.reason.code == "context_exceeded"
    assert validator(source="No fever.", output="Fever.").verdict.reason.code == "cut_off"


def test_compile_on_a_real_server_gives_an_artifact_that_runs(cli, llama):
    train = write_jsonl("train.jsonl", doses(8))
    result = cli(
        "compile",
        "validator",
        "--train",
        train,
        "--optimizer",
        "bootstrap",
        "--demos",
        2,
        "-o",
        "saved",
        *options(llama),
    )
    assert result.exit_code == 0, result.output
    assert artifact.read_manifest("saved").demos_hold_training_text
    program = load("saved", lm=make_lm("openai/smol", api_base=llama, max_tokens=300))
    assert program(source="Case 9: give 5 mg.", output="Case 9: give 5 mg.").verdict.status == "checked"
