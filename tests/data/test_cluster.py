import itertools
import json
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.ray_cluster import LOOPBACK, local_cluster
from data import Cluster, run
from programs import Case, RunStopped, Student, UsageError, Validator, make_lm
from programs.models.factory import fingerprint
from programs.records import Assessment
from programs.validation.base import BaseValidator
from tests.files import doses, read_jsonl, write_jsonl
from tests.finetune.teacher import teach, write_inputs
from tests.mock_server import MockServer, failure, grade, judge_doses
from tests.notes import WRONG, proofread, story
from tests.tiny_model import save_tiny_model

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")

SECRET = "Zebulon Quillfeather"
WORKER = "ray::Worker"


@pytest.fixture(autouse=True, scope="module")
def loopback():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in LOOPBACK.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def elsewhere():
    """A model server that the nodes' own environment names, and no user did."""
    with MockServer() as mock:
        yield mock
        mock.shutdown()


@pytest.fixture(scope="module")
def nodes(elsewhere):
    with local_cluster(variables={"OPENAI_BASE_URL": elsewhere.url}) as cluster:
        yield cluster


@pytest.fixture
def cluster(nodes):
    return Cluster(nodes.address)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_two_nodes_give_the_file_of_one_process_though_a_worker_is_killed(cli, server, nodes, tmp_path):
    write_jsonl("in.jsonl", [*doses(120), {"source": "", "output": "Empty."}, {"task": "mistyped"}])
    Path("data.py").write_text("raise SystemExit(9)")
    server.answer = judge_doses
    command = "validate", "in.jsonl", *server.options, "--keep", "label", "--concurrency", 8
    assert cli(*command, "-o", "alone.jsonl").exit_code == 3
    counter, parents = itertools.count(), set()

    def kill_one():
        wait_for(lambda: len(server.requests) >= 48)  # All eight places are taken, so both workers hold cases.
        workers = nodes.processes(WORKER)
        parents.update(worker.ppid() for worker in workers)
        workers[0].kill()
        killed.set()

    def answer(body):
        if next(counter) >= 40:
            killed.wait(90)
        return judge_doses(body)

    killed, server.answer, server.requests = threading.Event(), answer, []
    threading.Thread(target=kill_one, daemon=True).start()
    assert cli(*command, "-o", "ray.jsonl", "--ray", nodes.address).exit_code == 3
    assert Path("ray.jsonl").read_bytes() == Path("alone.jsonl").read_bytes()
    assert (len(parents), len(server.requests)) == (2, 120 + 4)
    assert Path("ray.jsonl.manifest.json").read_text() == Path("alone.jsonl.manifest.json").read_text()
    wait_for(lambda: not nodes.processes(WORKER))


def test_stopped_correction_resumes_without_repeating_a_call(cli, server, nodes):
    write_jsonl("notes.jsonl", [{"note": f"{story(number)} {WRONG}"} for number in range(6)])
    command = "correct", "notes.jsonl", *server.options, "-o", "out.jsonl", "--ray", nodes.address, "--concurrency", 1
    server.answer = lambda body: failure(401) if len(server.requests) == 9 else proofread(body)
    stopped = cli(*command)
    assert stopped.exit_code == 4 and "API key" in stopped.stderr
    assert cli(*command).exit_code == 0
    assert [result["error_flag"] for result in read_jsonl("out.jsonl")] == [1] * 6
    assert len(server.requests) == 6 * 3 + 1
    assert json.loads(Path("out.jsonl.manifest.json").read_text())["tokens"]["input"] == 6 * 3 * 100


def test_synthesis_asks_the_server_that_the_user_named_and_not_the_nodes_own(
    cli, server, nodes, elsewhere, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.answer = teach
    command = "synthesize", write_inputs(tmp_path), "--teacher", "openai/mock", "--add-rules"
    assert (
        cli(*command, "-o", "ray.jsonl", "--ray", nodes.address).exit_code == cli(*command, "-o", "one.jsonl").exit_code
    )
    assert Path("ray.jsonl").read_bytes() == Path("one.jsonl").read_bytes()
    assert len(read_jsonl("ray.jsonl")) == 32 and not elsewhere.requests


def test_under_uv_run_the_working_folder_is_not_sent_to_the_nodes(server, nodes, tmp_path):
    """Ray knows uv by a parent's command line."""
    write_jsonl(tmp_path / "in.jsonl", doses(2))
    (tmp_path / "run").write_text('"$@"; exit $?')
    server.answer = judge_doses
    command = sys.executable, "-m", "chartproof", "validate", "in.jsonl", *server.options, "--ray", nodes.address
    assert len(subprocess.check_output(["uv", "run", *command], executable="sh", cwd=tmp_path).splitlines()) == 2
    assert not list(nodes.folder.rglob("_ray_pkg_*"))


def test_the_screen_keeps_to_the_cores_of_its_worker(cluster):
    def count(case):
        from programs.screen.encoder import CORES

        return Assessment(risk_level=1, reasoning=str(CORES))

    assert [verdict.reasoning for verdict in run(scripted(count), [Case(source="a", output="b")], cluster=cluster)] == [
        "1"
    ]


def test_local_model_runs_in_the_workers(tmp_path, cluster):
    student = Student(make_lm(f"hf/{save_tiny_model(tmp_path)}"), explain=False)
    cases = [Case(source="Clean.", output=output) for output in ("Clean.", "Not clean.")]
    expected = [verdict.p_unsafe for verdict in run(student, cases)]
    assert [verdict.p_unsafe for verdict in run(student, cases, cluster=cluster)] == pytest.approx(expected, abs=1e-2)


def test_copy_of_a_model_refuses_other_weights_but_not_other_dates(tmp_path):
    lm = make_lm(f"hf/{save_tiny_model(tmp_path)}")
    sent = pickle.dumps(lm)
    (tmp_path / "model.safetensors").touch()
    assert fingerprint(pickle.loads(sent)) == fingerprint(lm)
    save_tiny_model(tmp_path, initializer_range=0.2)
    with pytest.raises(RunStopped, match="other weights"):
        pickle.loads(sent)


def scripted(assess):
    """A validator whose class travels by value, since the nodes do not have the tests."""

    class Scripted(BaseValidator):
        name, concurrency = "scripted", 1

        def assess(self, case):
            return assess(case)

    return Scripted(0.5)


def test_no_log_or_error_holds_the_text_nor_the_object_store_that_ray_spills(nodes, cluster):
    def careless(case):
        print(case.output, flush=True)
        print(case.output, file=sys.stderr, flush=True)
        if "fails" in case.output:
            raise KeyError(case.output)
        return Assessment(risk_level=1, reasoning=case.source)

    cases = [Case(source=f"{SECRET} coughs. " * 10_000, output=f"{SECRET} {how}.") for how in ("coughs", "fails")]
    with pytest.raises(RunStopped, match="failed with KeyError") as stop:
        list(run(scripted(careless), cases, 1, cluster=cluster))
    assert SECRET not in str(stop.value)
    assert not [path for path in nodes.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    raylets = [process for process in nodes.processes() if process.name() == "raylet"]
    handles = [path for raylet in raylets for path in Path(f"/proc/{raylet.pid}/fd").iterdir() if path.is_file()]
    stores = [path.read_bytes() for path in handles if "plasma" in path.readlink().name]
    assert sum(len(store) - store.count(0) for store in stores) > len(cases[0].source)
    assert not any(SECRET.encode() in store for store in stores)


def test_overlapping_runs_share_a_connection_but_never_another_clusters(cluster):
    program, cases = scripted(lambda case: Assessment(risk_level=1)), [Case(source="a", output="b")]
    with closing(run(program, cases, cluster=cluster)) as first:
        next(first)
        with pytest.raises(UsageError, match="has joined"):
            next(run(program, cases, cluster=Cluster("127.0.0.1:1")))
        assert list(run(program, [], cluster=cluster)) == []
        assert sys.modules["ray"].is_initialized()
    assert not sys.modules["ray"].is_initialized()
    assert not sys.modules["ray._private.auto_init_hook"].enable_auto_connect


def test_case_that_kills_every_worker_is_unchecked_and_the_rest_go_on(cluster):
    def fragile(case):
        return os._exit(1) if case.output == "poison" else Assessment(risk_level=1)

    cases = [Case(source="a", output=output) for output in ("b", "poison", "c")]
    results = list(run(scripted(fragile), cases, 1, cluster=cluster))
    assert [result.status for result in results] == ["checked", "unchecked", "checked"]
    assert results[1].needs_review and results[1].worth_retrying


def test_cluster_listens_on_loopback_alone(nodes):
    listening = [link for process in nodes.processes() for link in process.net_connections() if link.status == "LISTEN"]
    assert {link.laddr.ip.removeprefix("::ffff:") for link in listening} == {"127.0.0.1"}


def test_worker_gets_a_free_gpu_and_a_lost_cluster_ends_the_run_unfinished(server, tmp_path):
    release = threading.Event()
    server.answer = lambda body: release.wait(120) and grade()
    cases = write_jsonl(tmp_path / "in.jsonl", doses(4))
    with local_cluster([{"num_gpus": 1, "num_cpus": 2}]) as gpu:
        device = scripted(lambda case: Assessment(risk_level=1, reasoning=os.environ["CUDA_VISIBLE_DEVICES"]))
        assert [
            each.reasoning for each in run(device, [Case(source="a", output="b")], cluster=Cluster(gpu.address))
        ] == ["0"]
        command = [sys.executable, "-m", "chartproof", "validate", cases, *server.options, "--ray", gpu.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as driver:
            wait_for(lambda: server.requests)
            gpu.kill()
            output, errors = driver.communicate(timeout=200)
    release.set()
    assert (driver.returncode, output) == (4, "") and "head node is gone" in errors


@pytest.mark.parametrize("address", ["local", "", "ray://127.0.0.1:10001", "127.0.0.1:99999"])
def test_address_that_is_not_a_running_clusters_is_refused(server, address):
    with pytest.raises(UsageError, match="HOST:PORT"):
        list(run(Validator(server.lm()), [Case(source="a", output="b")], cluster=Cluster(address)))


def test_closed_port_stops_the_run_at_once(server):
    with socket.socket() as closed, pytest.raises(RunStopped, match="Cannot join"):
        closed.bind(("127.0.0.1", 0))
        list(run(Validator(server.lm()), [], cluster=Cluster(f"127.0.0.1:{closed.getsockname()[1]}")))


def test_batch_model_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Leave out --ray"):
        list(run(Validator(make_lm("batch/m", batch_dir=tmp_path)), [], cluster=Cluster("auto")))
