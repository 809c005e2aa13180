"""Debian's libraries on an NVIDIA card. These rows need `--engine cuda`."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from conformance import assets
from conformance.machine import Machine
from conformance.process import ToolError, run
from conformance.root import SETUP_LIMIT
from conformance.suites import llama
from conformance.timing import Timing, best_timings

from bench.figures import Figure, speed
from bench.rows import MAX_MEAN_LOGIT_ERROR, SOURCES, Row, Setup

GEMM_OPERATIONS = 2 * 4096**3


def time_on_card(machine: Machine, *command: str | Path, **environment: str) -> dict[str, Timing]:
    """Run it without `--stats`, which makes each launch wait for the one before."""
    if machine.engine != "cuda":
        raise ToolError("this row needs --engine cuda")
    line: list[str | Path] = [machine.gfxrun, "run", "--engine", "cuda", "--gpu", machine.gpu, "--", *command]
    return best_timings(machine.root.output(*line, environment=environment))


def card_gemm(setup: Setup) -> Iterator[Figure]:
    root, source, passes = setup.machine.root, SOURCES / "card_gemm.cpp", str(setup.passes)
    program = root.program(source, "-mf16c", "-D__HIP_PLATFORM_AMD__", "-lrocblas", "-lamdhip64")
    ours = time_on_card(setup.machine, program, passes)["gemm"]
    nvcc = ["nvcc", "-std=c++20", "-O2", "-Xcompiler=-mf16c", str(source), "-lcublas", "-o"]
    native = root.artifact(
        "programs/card_gemm-nvcc", lambda out: run([*nvcc, str(out)], SETUP_LIMIT).require("nvcc"), [source]
    )
    peer = best_timings(run([str(native), passes], SETUP_LIMIT).require("cuBLAS"))["gemm"]
    yield Figure("rocBLAS", GEMM_OPERATIONS / ours.seconds / 1e12, " TF/s", at_least=150)
    yield speed("against cuBLAS", ours, peer, 0, f"{GEMM_OPERATIONS / peer.seconds / 1e12:.0f} TFLOP/s")


def card_llama(setup: Setup) -> Iterator[Figure]:
    machine, root = setup.machine, setup.machine.root
    tokens = {"prompt": 512, "generation": 64}
    sizes = [str(machine.cores), *map(str, tokens.values())]
    probe = llama.probe_program(root), assets.language_model(root)
    with tempfile.TemporaryDirectory(dir=root.folder) as folder:
        got, want = Path(folder, "gpu"), Path(folder, "cpu")
        caches = {"GFXRUN_CACHE_DIR": f"{folder}/gfxrun", "CUDA_CACHE_PATH": f"{folder}/driver"}
        cold, warm = (
            time_on_card(machine, *probe, "gpu", *sizes, str(passes), got, **caches) for passes in (1, setup.passes)
        )
        root.output(*probe, "cpu", *sizes, "1", want)
        error = statistics.fmean(llama.errors_by_step(got, want, tokens["generation"] + 1))
    if error > MAX_MEAN_LOGIT_ERROR:
        raise ToolError(f"the logits are off by {error}")
    limit = 10 if machine.target().startswith("gfx1") else 25
    yield Figure("first prompt, empty caches", cold["prompt"].seconds, " s", at_most=limit)
    for phase, count in tokens.items():
        yield Figure(f"{phase}, once compiled", count / warm[phase].seconds, " t/s")


CARD_ROWS = {
    "card-gemm": Row("gfx90a", "a product of halves, 4096^3, on an NVIDIA card", card_gemm),
    "card-llama": Row("gfx90a", "llama.cpp on an NVIDIA card", card_llama),
}
