import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from programs import RunStopped, Student, UsageError, artifact, make_lm
from programs.models.hub import model_folder
from programs.screen.screen import HUB_MODELS
from tests.conftest import ROOT
from tests.files import doses, write_jsonl
from tests.tiny_model import one_thread, save_tiny_model  # noqa: F401

SMALL = "sentence-transformers/all-MiniLM-L6-v2"

# Mounts the home folder and the models read-only, and shows that it did, since root ignores permissions.
CUT_OFF = """
set -e
for folder in "$HOME" "$CHARTPROOF_MODEL_DIR"; do
    mount --bind "$folder" "$folder"
    mount -o remount,bind,ro "$folder"
    test ! -w "$folder"
done
test "$(wc -l < /proc/net/route)" -le 1
exec "$@"
"""


@pytest.fixture
def shelf(cli, tmp_path):
    assert cli("fetch", "models", "--no-screen", "--model", f"hf/{SMALL}").exit_code == 0
    return tmp_path / "models"


def test_main_job_runs_with_no_network_no_cache_and_a_read_only_home(cli, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this machine gives no network namespace")
    fetched = cli("fetch", "fetched")
    assert fetched.exit_code == 0 and all(name in fetched.stdout for name in HUB_MODELS)
    models, home = Path("fetched").rename("carried").resolve(), tmp_path / "home"
    home.mkdir()
    assert not any(path.is_symlink() for path in models.rglob("*"))
    cases = write_jsonl("in.jsonl", doses(2))
    offline = subprocess.run(
        [*isolated, "sh", "-c", CUT_OFF, "sh", sys.executable, "-m", "chartproof", "validate", cases],
        env={"PATH": os.environ["PATH"], "HOME": str(home), "CHARTPROOF_MODEL_DIR": str(models)},
        capture_output=True,
        text=True,
    )
    assert offline.returncode == 0, offline.stderr

    def verdicts(text):
        return [(each["status"], each["risk_level"], each["errors"]) for each in map(json.loads, text.splitlines())]

    assert verdicts(offline.stdout) == verdicts(cli("validate", cases).stdout) != []
    shutil.rmtree(models)


def test_model_is_found_by_its_id_or_its_commit_and_by_no_other(shelf, monkeypatch):
    commit = model_folder(SMALL).name
    assert model_folder(f"{SMALL}@{commit}") == model_folder(SMALL, commit) == model_folder(SMALL)
    assert json.loads((shelf / "models.json").read_text())["models"][SMALL]["revision"] == commit
    monkeypatch.setenv("CHARTPROOF_MODEL_DIR", str(shelf))
    assert model_folder(SMALL, commit) == model_folder(SMALL) and model_folder(SMALL).parent == shelf
    for absent in (f"{SMALL}@{'0' * 40}", HUB_MODELS[0].partition("@")[0] + "-other"):
        with pytest.raises(RunStopped, match="chartproof fetch"):
            model_folder(absent)
    monkeypatch.setenv("CHARTPROOF_MODEL_DIR", str(shelf.parent))
    with pytest.raises(UsageError, match="not a model directory"):
        model_folder(SMALL)


def test_model_that_is_only_in_the_hubs_cache_is_not_used(cli, shelf):
    refused = cli("validate", ROOT / "examples/cases.csv", "--model-dir", shelf)
    assert refused.exit_code == 4 and "chartproof fetch" in refused.stderr and not refused.stdout
    assert model_folder(SMALL).parent != shelf


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("config.json", lambda path: path.write_bytes(path.read_bytes().replace(b"384", b"385"))),
        ("model.safetensors", Path.unlink),
        ("adapter_config.json", Path.touch),
    ],
)
def test_damaged_copy_is_refused_until_it_is_fetched_again(cli, shelf, name, damage):
    damage(next(shelf.glob("*MiniLM*")) / name)
    refused = cli("fetch", shelf, "--check")
    assert refused.exit_code == 4 and name in refused.stderr
    assert cli("fetch", shelf, "--no-screen", "--model", SMALL).exit_code == 0
    assert cli("fetch", shelf, "--check").exit_code == 0


def test_student_runs_on_its_fetched_base_model(cli, tmp_path):
    import peft

    from programs.models.local.weights import load_model

    base = str(save_tiny_model(tmp_path / "base"))
    peft.get_peft_model(load_model(base), peft.LoraConfig(target_modules=["q_proj"])).save_pretrained("student")
    manifest = artifact.Manifest(program="student", model=base, has_weights=True)
    artifact.save(Student(make_lm("hf/student")), "student", manifest)
    command = "validate", write_jsonl("in.jsonl", doses(1)), "--program", "student", "--no-explain"
    before = cli(*command)
    assert cli("fetch", "models", "--program", "student", "--no-screen").exit_code == 0
    shutil.rmtree(base)
    after = cli(*command, "--model-dir", "models")
    assert (after.exit_code, after.stdout) == (0, before.stdout)
