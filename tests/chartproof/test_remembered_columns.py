import json
from pathlib import Path

import pytest

from tests.files import doses, write_csv, write_jsonl
from tests.mock_server import judge_doses

NAMES = {"id": "Encounter ID", "source": "Chart Text", "output": "AI Draft"}
COLUMNS = [word for role, name in NAMES.items() for word in (f"--{role}-column", name)]
ROWS = [{NAMES.get(key, key): value for key, value in row.items()} for row in doses(6)]


@pytest.fixture(autouse=True)
def validated(cli, server):
    server.answer = judge_doses
    options = *server.options, *COLUMNS, "--instruction", "Write to John Poe.", "-o", "out.jsonl"
    assert cli("validate", write_csv("in.csv", ROWS), *options).exit_code == 0


@pytest.fixture
def scored(cli):
    return lambda *labels: json.loads(cli("evaluate", "out.jsonl", "--json", "--labels", *labels).stdout)["cases"]


def test_later_commands_find_the_columns_that_validate_was_told(cli, scored):
    assert scored("in.csv") == 6
    assert cli("report", "out.jsonl", "--cases", "in.csv", "--labels", "in.csv", "-o", "page.html").exit_code == 0
    assert cli("calibrate", "out.jsonl", "--labels", "in.csv", "--max-miss", 0.9).exit_code == 0
    assert "Poe" not in Path("out.jsonl.manifest.json").read_text()


def test_labels_with_the_standard_names_or_the_ids_alone_still_read(cli, scored):
    assert scored(write_csv("standard.csv", doses(4))) == 4
    assert scored(write_csv("ids.csv", [{"Encounter ID": "c1", "label": 4}])) == 1
    results = map(json.loads, Path("out.jsonl").read_text().splitlines())
    rows = zip(doses(3), results, strict=False)
    export = write_jsonl(
        "export.jsonl", [row | {"review": "queue", "row": r["row"], "case_hash": r["case_hash"]} for row, r in rows]
    )
    assert scored(export) == 3
    assert cli("report", "out.jsonl", "--cases", "in.csv", "--labels", export, "-o", "page.html").exit_code == 0


def test_an_option_wins_over_the_manifest(scored):
    moved = [row | {"AI Draft": "Edited.", "first": row["AI Draft"]} for row in ROWS]
    assert scored(write_csv("moved.csv", moved), "--output-column", "first") == 6
