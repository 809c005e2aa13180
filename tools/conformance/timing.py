"""Reads the lines that benchmarks/timing.h prints."""

import re
from dataclasses import dataclass

TIME = re.compile(r"^time (\S+) (\S+) (\S+)$", re.M)


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float


def best_timings(output: str) -> dict[str, Timing]:
    """Return the fastest of each name's lines `time NAME SECONDS CPU_SECONDS`."""
    best: dict[str, Timing] = {}
    for name, seconds, cpu_seconds in TIME.findall(output):
        if name not in best or float(seconds) < best[name].seconds:
            best[name] = Timing(float(seconds), float(cpu_seconds))
    return best
