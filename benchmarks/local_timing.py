"""Times rivals in turns, so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable

import torch

from programs.models.local.weights import release_memory

Rival = Callable[[], tuple[int, float]]
"""Does its work once, and gives the number of cases and the seconds that they took."""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def compare(rivals: dict[str, Rival], rounds: int) -> None:
    """Prints each rival's cases a second, and how many times as fast the first one is: median, then range."""
    gpu = torch.cuda.is_available()
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    peaks: dict[str, str] = {}
    for _ in range(rounds):
        for name, rival in rivals.items():
            release_memory()
            if gpu:
                torch.cuda.reset_peak_memory_stats()
            cases, taken = rival()
            rates[name].append(cases / taken)
            peaks[name] = f", peak {torch.cuda.max_memory_reserved() / 1e9:.1f} GB" if gpu else ""
    print(torch.cuda.get_device_name() if gpu else f"CPU, {torch.get_num_threads()} threads")
    first = next(iter(rates.values()))
    for name, own in rates.items():
        ratios = [ours / theirs for ours, theirs in zip(first, own, strict=True)]
        print(f"{name}: {_spread(own)} a second, ratio {_spread(ratios)}{peaks[name]}", flush=True)


def _spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"
