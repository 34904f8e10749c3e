import json

import dspy
import pytest

from programs import UsageError, Validator, artifact, load
from tests.mock_server import grade

CASE = {"source": "Give 5 mg daily.", "output": "Give 50 mg daily."}


@pytest.fixture
def saved(server, tmp_path):
    program = Validator()
    program.validate.predict.lm = dspy.LM("openai/first", api_base=server.url, api_key="sk-secret")
    program.validate.predict.demos = [dspy.Example(task="Copy.", **CASE, **grade(4))]
    artifact.save(program, tmp_path, artifact.Manifest(program="validator", model="openai/first"))
    return tmp_path


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_artifact_is_json_with_no_key_or_address(saved):
    assert {path.name for path in saved.iterdir()} == {"manifest.json", "program.json"}
    text = "".join(path.read_text() for path in saved.iterdir())
    assert "sk-secret" not in text and "127.0.0.1" not in text
    assert artifact.read_manifest(saved).demos_hold_training_text


def test_loaded_program_calls_only_the_model_that_its_caller_names(saved, server):
    planted = {"model": "openai/planted", "api_base": server.url}
    edit(saved / "program.json", lambda state: state["validate.predict"].update(lm=planted))
    with pytest.raises(UsageError, match="needs a language model"):
        load(saved)(**CASE)
    load(saved, lm=server.lm("openai/second"))(**CASE)
    (request,) = server.requests
    assert (request["model"], len(request["messages"])) == ("second", 4)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest.json", lambda manifest: manifest.update(format_version=2), "newer Chartproof"),
        ("manifest.json", dict.clear, "damaged"),
        ("program.json", dict.clear, "damaged"),
    ],
)
def test_artifact_that_cannot_be_restored_is_refused(saved, name, change, cause):
    edit(saved / name, change)
    with pytest.raises(UsageError, match=cause):
        load(saved)
