"""A scripted teacher, and what the tests of the first two stages share."""

import json
import os
import subprocess
import sys

from tests.conftest import ROOT
from tests.mock_server import grade, inputs_of
from tests.tiny_model import write_rows

WOUNDS = {1: "tidy", 2: "fairly clean", 3: "red", 4: "not clean"}


def teach(body):
    """Writes the word of the level that is asked for, and grades an output by its word."""
    asked = inputs_of(body)
    if "risk" in asked:
        level = int(asked["risk"].split()[1])
        edit = {"category": "other", "explanation": "Planted.", "output_quote": WOUNDS[level]}
        return {"output": f"The wound is {WOUNDS[level]}.", "edits": [edit] if level > 1 else []}
    level = next((level for level, word in WOUNDS.items() if word in asked["output"]), 1)
    error = {"category": "other", "explanation": "Negated.", "output_quote": WOUNDS[level], "source_quote": "clean"}
    return grade(level, errors=[error] if level > 1 else [])


def write_inputs(folder, count=16, **columns):
    rows = ({"id": f"{day:03}", "source": f"Day {day}: the wound is clean."} | columns for day in range(count))
    return write_rows(folder / "inputs.jsonl", rows)


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def generating(bodies):
    return [body for body in bodies if "risk" in inputs_of(body)]


def start(*words):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, *map(str, words)]
    return subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
