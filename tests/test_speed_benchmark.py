import subprocess
import sys

from tests.conftest import ROOT


def test_chosen_rows_are_timed_through_each_interface():
    rows = ["correct/http/long", "filter/python/many", "report/cli/small"]
    command = [sys.executable, "-m", "benchmarks.speed", *rows, "--scale", "0.002"]
    table = [
        line.strip("| ").split(" | ") for line in subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    ]
    assert [row[:3] for row in table[2:]] == [[rows[0], "20", "40"], [rows[1], "10", "20"], [rows[2], "1", "20"]]
    assert all(float(seconds) > 0 and int(peak) > 10 for *_, seconds, peak in table[2:])
