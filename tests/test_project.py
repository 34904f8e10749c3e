import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import ROOT

PACKAGES = ["programs", "data", "optimizers", "finetune", "chartproof"]


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_point_one_way(package):
    above = set(PACKAGES[PACKAGES.index(package) + 1 :])
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                )
                assert not above & {name.split(".")[0] for name in names}, path


def test_wheel_is_whole_and_runs_beside_a_users_own_data_module(tmp_path, server):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    sources = [
        path for package in PACKAGES for path in (ROOT / package).rglob("*.*") if "__pycache__" not in path.parts
    ]
    assert [path for path in sources if not (tmp_path / "site" / path.relative_to(ROOT)).exists()] == []
    (tmp_path / "data.py").write_text("raise SystemExit(9)")
    command = [Path(sys.executable).with_name("chartproof"), "validate", ROOT / "examples/cases.csv", *server.options]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True)
    assert len(server.requests) == 6
