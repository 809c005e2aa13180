"""What a benchmark row measures, and how it is printed."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from conformance.timing import Timing

LINE = "{:<34} {:>17} {:>17} {:>9} {:>9}  {}"
HEADER = LINE.format("", "gfxrun ms (CPU)", "peer ms (CPU)", "figure", "by CPU", "goal")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "x"
    by_cpu_time: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    timings: tuple[Timing, Timing] | None = None
    remark: str = ""

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return not too_low and (self.at_most is None or self.value <= self.at_most)

    def __str__(self) -> str:
        times = [f"{time.seconds * 1e3:.1f} ({time.cpu_seconds * 1e3:.0f})" for time in self.timings or ()] or ["", ""]
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        words = [f"{sign} {bound:g}{self.unit}" for sign, bound in bounds if bound is not None]
        words += ["" if self.met else "MISSED", self.remark]
        by_cpu_time = "" if self.by_cpu_time is None else f"{self.by_cpu_time:.3g}{self.unit}"
        return LINE.format(
            self.name, *times, f"{self.value:.3g}{self.unit}", by_cpu_time, " ".join(filter(None, words))
        )


def speed(name: str, ours: Timing, peer: Timing, at_least: float, remark: str = "") -> Figure:
    """Return our speed as a multiple of the peer's."""
    by_cpu_time = peer.cpu_seconds / ours.cpu_seconds
    return Figure(name, peer.seconds / ours.seconds, "x", by_cpu_time, at_least, None, (ours, peer), remark)


def cost(name: str, ours: Timing, peer: Timing, at_most: float, remark: str = "") -> Figure:
    """Return our time as a multiple of the peer's."""
    by_cpu_time = ours.cpu_seconds / peer.cpu_seconds
    return Figure(name, ours.seconds / peer.seconds, "x", by_cpu_time, None, at_most, (ours, peer), remark)


def geometric_mean(name: str, figures: Sequence[Figure], at_least: float) -> Figure:
    by_cpu_time = statistics.geometric_mean(figure.by_cpu_time or figure.value for figure in figures)
    return Figure(name, statistics.geometric_mean(figure.value for figure in figures), "x", by_cpu_time, at_least)
