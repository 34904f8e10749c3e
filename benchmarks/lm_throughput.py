"""Cases per second against a mock server with 200 ms of latency, beside plain DSPy; and memory as the input grows.

python -m benchmarks.lm_throughput speed
python -m benchmarks.lm_throughput memory
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.lm_server import serving

SOURCE = "There is a moderate left pleural effusion with basal atelectasis. The right lung is clear. " * 4


def cases(count: int) -> list[dict[str, str]]:
    return [{"source": f"Study {number}. {SOURCE}", "output": "Moderate left effusion."} for number in range(count)]


def ours(url: str, count: int, *options: str) -> tuple[float, float]:
    """The whole command, start-up and journal included: cases per second, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cases.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps(case) + "\n" for case in cases(count))
        command = [sys.executable, "-m", "chartproof", "validate", str(path), "-o", f"{folder}/out.jsonl"]
        start = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--model", "openai/mock", "--api-base", url, *options], stderr=subprocess.DEVNULL
        )
        peak = 0
        while process.poll() is None:
            with suppress(OSError, IndexError):
                peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.02)
        assert process.returncode == 0
        return count / (time.perf_counter() - start), peak / 1024


def plain_dspy(url: str, count: int, threads: int) -> float:
    """The same signature as a stock DSPy program, with its cache off and its start-up not counted."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # A stock dspy.LM would fetch a price list.
    import dspy

    from programs.validation.signature import Validate

    lm = dspy.LM("openai/mock", model_type="chat", api_base=url, api_key="none", cache=False)
    program = dspy.ChainOfThought(Validate, rationale_field_type=str)
    inputs = [case | {"task": "Summarize."} for case in cases(count)]
    with dspy.context(lm=lm, adapter=dspy.JSONAdapter()):
        program(**inputs[0])
        start = time.perf_counter()
        if threads == 1:
            answers = [program(**case) for case in inputs]
        else:
            answers = dspy.Parallel(threads, disable_progress_bar=True)([(program, case) for case in inputs])
    assert all(answer.risk_level == 1 for answer in answers)
    return count / (time.perf_counter() - start)


def speed() -> None:
    with serving(latency=0.2) as url:
        print(f"DSPy, one at a time: {plain_dspy(url, 25, 1):.1f} cases/s")
        for threads, count in ((8, 200), (64, 2000), (256, 2000)):
            print(f"dspy.Parallel, {threads} threads: {plain_dspy(url, count, threads):.1f} cases/s")
        print(f"chartproof validate, default (64): {ours(url, 4000)[0]:.1f} cases/s")
        print(f"chartproof validate --concurrency 256: {ours(url, 6000, '--concurrency', '256')[0]:.1f} cases/s")


def memory() -> None:
    with serving(latency=0.2) as url:
        for count in (1000, 100_000):
            rate, peak = ours(url, count)
            print(f"{count:,} rows: {peak:.0f} MB at most, {rate:.0f} cases/s")


if __name__ == "__main__":
    {"speed": speed, "memory": memory}[sys.argv[1]]()
