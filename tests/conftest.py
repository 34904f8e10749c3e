import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tests.mock_server import MockServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # A stock dspy.LM would fetch a price list.

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout. Tests that need it skip where it is absent."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no public data beside the checkout")
    return folder


@pytest.fixture
def server(monkeypatch):
    """A mock model behind the real HTTP client, with short pauses between retries."""
    monkeypatch.setattr("programs.models.gateway._FIRST_PAUSE", 0.001)
    with MockServer() as mock:
        yield mock
        mock.shutdown()


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The address of a real llama-server."""
    if not shutil.which("llama-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama-server is not on the PATH")
    from tests.llama_server import serve

    with serve(tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `chartproof` in this process, in an empty folder."""
    from chartproof.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
