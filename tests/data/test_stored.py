"""`stored_0_1` holds runs as version 0.1.0 wrote them, with `--keep repair,repair_status`."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from data import Layout, read_cases, run
from data.stored import StoredRun
from programs import Repairer, UsageError, Validator
from tests.mock_server import judge_doses

KEPT = [
    {"repair": "hernia", "repair_status": "timeout"},
    {"repair": '{"mesh": true}', "repair_status": "offered"},
    {"repair": "", "repair_status": ""},
]
pytestmark = pytest.mark.parametrize("suffix", [".jsonl", ".csv"])


@pytest.fixture(autouse=True)
def released(cli):
    shutil.copytree(Path(__file__).with_name("stored_0_1"), ".", dirs_exist_ok=True)


@pytest.mark.parametrize("with_manifest", [True, False])
def test_released_results_open_with_their_own_repair_columns(cli, suffix, with_manifest):
    if not with_manifest:
        Path(f"results{suffix}.manifest.json").unlink()
    verdicts = StoredRun(f"results{suffix}").results()
    assert [verdict.model_extra for verdict in verdicts] == KEPT
    assert [(verdict.risk_level, verdict.worth_retrying) for verdict in verdicts] == [(1, 0), (4, 0), (None, 0)]
    assert json.loads(cli("evaluate", f"results{suffix}", "--labels", "cases.csv", "--json").stdout)["cases"] == 3
    assert cli("report", f"results{suffix}", "--cases", "cases.csv", "-o", "page.html").exit_code == 0
    assert '"kept":{"repair":"hernia","repair_status":"timeout"}' in Path("page.html").read_text("utf-8")


def test_the_same_keep_writes_the_same_file_and_resumes_without_a_call(cli, server, suffix):
    server.answer = judge_doses
    for _ in range(2):
        cli("validate", "cases.csv", *server.options, "--keep", "repair,repair_status", "-o", f"new{suffix}")
        assert Path(f"new{suffix}").read_bytes() == Path(f"results{suffix}").read_bytes()
    assert len(server.requests) == 2


def test_that_keep_is_refused_beside_repair_before_any_call(cli, server, suffix):
    result = cli("validate", "cases.csv", *server.options, "--keep", "repair", "--repair", "-o", f"new{suffix}")
    assert result.exit_code == 2 and "--keep cannot carry repair" in result.stderr
    with pytest.raises(UsageError, match="cannot carry"):
        list(run(Repairer(Validator(server.lm())), read_cases("cases.csv", Layout(keep=("repair_status",)))))
    assert not server.requests and not list(Path().glob("new*"))


def test_new_results_are_private_and_shared_ones_stay_shared(cli, server, suffix):
    def modes():
        cli("validate", "cases.csv", *server.options, "-o", f"new{suffix}")
        return [stat.S_IMODE(path.stat().st_mode) for path in sorted(Path().glob("new*"))]

    Path(f"new{suffix}.manifest.json.part").touch(0o644)
    assert modes() == [0o600, 0o600]
    Path(f"new{suffix}").chmod(0o640)
    assert modes() == [0o640, 0o600]
