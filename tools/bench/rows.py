"""The benchmarks. Each row runs gfxrun and its peer on the same cores, and checks the results."""

import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from conformance import assets, runner, sampling
from conformance.machine import Execution, Machine
from conformance.process import ToolError, run
from conformance.root import CHECKOUT, SETUP_LIMIT, Root
from conformance.suite import Status
from conformance.suites import SUITES, llama
from conformance.timing import TIME, Timing, best_timings, median_timings

from bench.figures import Figure, cost, geometric_mean, speed

SOURCES = CHECKOUT / "tools/bench/programs"
INTEL_PACKAGES = ("intel-opencl-rt", "intel-cmplr-lib-rt")
CHECK_ALL = ("check", "--all")
UNTUNED = ("edit_distance", "block_transform", "lattice_boltzmann", "median_filter", "base64")
MORE = ("softmax", "sparse_product", "bitonic_sort", "sobel", "nearest_centre")
COMPUTE_BOUND = ("tiled_gemm", "all_pairs", "mandelbrot")
# On this text, ggml's own SSE 4.2 and Haswell builds differ by half as much.
MAX_MEAN_LOGIT_ERROR = 5e-3
OPTIONAL_PASSES = (
    "specialize",
    "promoteScratch",
    "joinWidePhis",
    "convertMaskPhis",
    "simplifyMasks",
    "dropInactiveLanes",
    "chainMatrixProducts",
    "findLaneShapes",
)


@dataclass(frozen=True)
class Setup:
    machine: Machine
    passes: int
    rounds: int
    """How often the two sides take turns, so that a busy spell of the machine does not fall on one alone."""
    kernels: Sequence[str]
    """The OpenCL kernels to run; none means the row's own choice."""


def on_gpu(machine: Machine, *command: str | Path, **environment: str) -> Execution:
    execution = machine.run(command, environment=environment, progress=TIME)
    execution.finished.require(f"{Path(command[0]).name} on {machine.gpu}")
    if not execution.kernels:
        raise ToolError(f"{Path(command[0]).name} executed no kernel")
    return execution


def compiling(machine: Machine) -> Machine:
    """Return the machine for a first, untimed run, which leaves every kernel's compiled code in the cache."""
    return replace(machine, engine="jit") if machine.engine == "auto" else machine


def timings(execution: Execution) -> dict[str, Timing]:
    return best_timings(execution.finished.output)


def pocl(machine: Machine) -> dict[str, str]:
    return {"OCL_ICD_VENDORS": "libpocl.so.2", "POCL_CPU_MAX_CU_COUNT": str(machine.cores)}


def intel_opencl(machine: Machine) -> dict[str, str]:
    """Return the variables that choose Intel's OpenCL runtime for CPUs, which is installed at its first use."""
    # With --target, pip would drop the libraries.
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--ignore-installed", *INTEL_PACKAGES, "--prefix"]
    prefix = machine.root.artifact("intel-opencl", lambda out: run([*pip, str(out)], SETUP_LIMIT).require("pip"))
    (runtime,) = prefix.rglob("libintelocl.so")
    return {
        **{"LD_LIBRARY_PATH": str(runtime.parent), "OCL_ICD_FILENAMES": str(runtime), "OCL_ICD_VENDORS": str(runtime)},
        "CL_CONFIG_CPU_TBB_NUM_WORKERS": str(machine.cores),
    }


def run_opencl(
    setup: Setup,
    kernels: Sequence[str],
    machines: Sequence[Machine],
    peers: Sequence[Mapping[str, str]] = (),
    **environment: str,
) -> list[dict[str, Timing]]:
    """Return the best times of PoCL, of each other peer, then of each machine. All must give PoCL's results."""
    root = setup.machine.root
    command = [root.program(SOURCES / "opencl_host.cpp", "-lOpenCL"), SOURCES / "kernels.cl"]
    passes = str(setup.passes)
    outputs = [""] * (1 + len(peers) + len(machines))
    with tempfile.TemporaryDirectory(dir=root.folder) as folder:
        for turn in range(setup.rounds):
            outputs[0] += root.output(*command, passes, "save", folder, *kernels, environment=pocl(setup.machine))
            for index, peer in enumerate(peers, 1):
                outputs[index] += root.output(*command, passes, "check", folder, *kernels, environment=peer)
            for index, machine in enumerate(machines, 1 + len(peers)):
                if turn == 0:
                    on_gpu(compiling(machine), *command, "1", "check", folder, *kernels, **environment)
                outputs[index] += on_gpu(
                    machine, *command, passes, "check", folder, *kernels, **environment
                ).finished.output
    return [best_timings(output) for output in outputs]


def opencl(setup: Setup) -> Iterator[Figure]:
    *peers, ours = run_opencl(setup, setup.kernels, [setup.machine], [intel_opencl(setup.machine)])
    figures = []
    for name, time in ours.items():
        remark = "PoCL {:.3g}x, Intel {:.3g}x".format(*(peer[name].seconds / time.seconds for peer in peers))
        figures.append(speed(name, time, min((peer[name] for peer in peers), key=lambda t: t.seconds), 0.9, remark))
    yield from figures
    yield geometric_mean("geometric mean", figures, 2)


def opencl_on(kernels: Sequence[str], setup: Setup) -> Iterator[Figure]:
    return opencl(replace(setup, kernels=setup.kernels or kernels))


def threads(setup: Setup) -> Iterator[Figure]:
    machines = [replace(setup.machine, threads=count) for count in (1, 2)]
    _, one, two = run_opencl(setup, setup.kernels or COMPUTE_BOUND, machines)
    for name in one:
        yield speed(name, two[name], one[name], 1.8)


def tool_cost(setup: Setup, tool: tuple[str, ...], mean: float, each: float | None = None) -> Iterator[Figure]:
    _, plain, watched = run_opencl(setup, setup.kernels, [setup.machine, replace(setup.machine, tool=tool)])
    figures = [replace(cost(name, watched[name], plain[name], mean), at_most=each) for name in plain]
    yield from figures
    yield replace(geometric_mean("geometric mean", figures, 0), at_least=None, at_most=mean)


def language_model(setup: Setup) -> Iterator[Figure]:
    tokens = {"prompt": 128, "generation": 16}
    llama.compare_back_ends(compiling(setup.machine), tokens["prompt"], tokens["generation"], 1)
    comparison = llama.compare_back_ends(setup.machine, tokens["prompt"], tokens["generation"], setup.passes)
    comparison.execution.finished.require("llama.cpp")
    error = statistics.fmean(comparison.errors)
    if not comparison.execution.kernels or error > MAX_MEAN_LOGIT_ERROR:
        raise ToolError(f"{len(comparison.execution.kernels)} kernels ran, and the logits are off by {error}")
    for phase, count in tokens.items():
        ours, peer = comparison.gpu[phase], comparison.cpu[phase]
        rates = f"{count / ours.seconds:.1f} and {count / peer.seconds:.1f} tokens/s"
        yield speed(phase, ours, peer, 1 if phase == "prompt" else 0.7, rates)


def gemm_program(root: Root) -> Path:
    return root.program(SOURCES / "gemm.cpp", "-D__HIP_PLATFORM_AMD__", "-lopenblas", "-lrocblas", "-lamdhip64")


def time_gemm(setup: Setup, precision: str, **environment: str) -> Timing:
    command = gemm_program(setup.machine.root), precision
    environment["OPENBLAS_NUM_THREADS"] = "1"
    on_gpu(compiling(setup.machine), *command, "1", **environment)
    return timings(on_gpu(setup.machine, *command, str(setup.passes), **environment))["gemm"]


def gemm(setup: Setup, precision: str) -> Iterator[Figure]:
    root = setup.machine.root
    program = gemm_program(root)
    # OpenBLAS falls back to an old kernel on a CPU model that it does not know, so the fitting ones are tried too.
    flags = Path("/proc/cpuinfo").read_text().split()
    choices = [
        {"OPENBLAS_CORETYPE": core} for flag, core in (("avx512vl", "SkylakeX"), ("avx2", "Haswell")) if flag in flags
    ]
    cores = {"OPENBLAS_NUM_THREADS": str(setup.machine.cores)}
    output = "".join(root.output(program, "openblas", "10", environment=cores | choice) for choice in [{}, *choices])
    peer = best_timings(output)["gemm"]
    ours = time_gemm(setup, precision)
    rates = " and ".join(f"{2 * 1024**3 / time.seconds / 1e9:.1f}" for time in (ours, peer))
    yield speed(f"1024^3, {precision}", ours, peer, 0.6 if precision == "f32" else 0.7, f"{rates} GFLOP/s")


def passes(setup: Setup) -> Iterator[Figure]:
    def time_kernels(name: str) -> dict[str, Timing]:
        _, ours = run_opencl(replace(setup, rounds=1), setup.kernels, [setup.machine], (), GFXRUN_WITHOUT_PASS=name)
        return ours | {"hgemm": time_gemm(setup, "f16", GFXRUN_WITHOUT_PASS=name)}

    usual = time_kernels("none")
    for name in OPTIONAL_PASSES:
        figures = [speed(kernel, usual[kernel], without, 0) for kernel, without in time_kernels(name).items()]
        best = max(figures, key=lambda figure: figure.value)
        remark = f"most on {best.name}, {best.value:.2g}x"
        yield replace(geometric_mean(name, figures, 0), at_least=None, remark=remark)


def hip_program(machine: Machine, name: str) -> Path:
    target = machine.target()
    return machine.root.program(SOURCES / f"{name}.hip", f"--offload-arch={target}", variant=target)


def cold_cache(setup: Setup) -> Iterator[Figure]:
    program = hip_program(setup.machine, "small_kernels")
    runs: dict[str, list[Timing]] = {"auto": [], "interpret": []}
    for _ in range(setup.passes * setup.rounds):
        for engine, times in runs.items():
            with tempfile.TemporaryDirectory(dir=setup.machine.root.folder) as cache:
                times.append(
                    whole_process(on_gpu(replace(setup.machine, engine=engine), program, GFXRUN_CACHE_DIR=cache))
                )
    ours, peer = (min(times, key=lambda time: time.seconds) for times in runs.values())
    yield cost("whole process", ours, peer, 1.15)


def whole_process(execution: Execution) -> Timing:
    return Timing(execution.finished.seconds, execution.finished.cpu_seconds)


def warm_up(setup: Setup) -> Iterator[Figure]:
    command = "llama-bench", "-m", assets.language_model(setup.machine.root), "-p", "64", "-n", "8", "-r", "1"
    with tempfile.TemporaryDirectory(dir=setup.machine.root.folder) as cache:
        machines = [setup.machine] * 3 + [compiling(setup.machine), setup.machine]
        first, second, third, _, warm = (
            whole_process(on_gpu(machine, *command, GFXRUN_CACHE_DIR=cache)) for machine in machines
        )
    yield cost("first against a warm run", first, warm, 4)
    yield cost("second against the first", second, first, 1)
    yield cost("third against the second", third, second, 1)


def cold_sample(setup: Setup) -> Iterator[Figure]:
    suite = SUITES["rocblas"]
    cases = sampling.draw(suite.cases(setup.machine), 300, 1)

    def run_sample() -> Timing:
        before = os.times()
        for batch in runner.batches(suite, cases, suite.batch_size):
            for outcome in runner.run_batch(suite, setup.machine, batch):
                if any(verdict.status == Status.FAILED for verdict in outcome.verdicts.values()):
                    raise ToolError("a test of rocBLAS failed")
        after = os.times()
        cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
        return Timing(after.elapsed - before.elapsed, cpu_seconds)

    with (
        tempfile.TemporaryDirectory(dir=setup.machine.root.folder) as cache,
        patch.dict(os.environ, GFXRUN_CACHE_DIR=cache),
    ):
        cold, *later = (run_sample() for _ in range(3))
    yield replace(cost("whole sample", cold, min(later, key=lambda each: each.seconds), 0), at_most=None)


def workload(setup: Setup, mode: str) -> Execution:
    return on_gpu(setup.machine, hip_program(setup.machine, "workloads"), mode, str(setup.passes))


def scaling(setup: Setup) -> Iterator[Figure]:
    for mode in ("grid", "allocations", "launches"):
        # The best of many short runs is luckier than the best of long ones, so these are medians.
        times = median_timings("".join(workload(setup, mode).finished.output for _ in range(setup.rounds)))
        yield cost(mode, times["tenfold"], times["usual"], 11)


def memory(setup: Setup) -> Iterator[Figure]:
    (overhead,) = re.findall(r"^overhead (\d+)$", workload(setup, "memory").finished.output, re.M)
    yield Figure("peak beyond the 256 MiB touched", int(overhead) / 1e6, " MB", at_most=300)


def translator_peak(machine: Machine) -> int:
    """Return the most bytes that any running translator of this gfxrun has held."""
    translator = machine.gfxrun.parents[1] / "lib/gfxrun/gfxrun-translator"
    peaks = [0]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            if (process / "exe").readlink() == translator:
                peaks += [1024 * int(size) for size in re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())]
    return max(peaks)


def helper(setup: Setup) -> Iterator[Figure]:
    machine = replace(setup.machine, engine="jit", limit=1800)
    program = machine.root.program(SOURCES / "longest_kernel.hip", "--offload-arch=gfx90a", "-l:librocrand.so.1")
    peak = 0
    with tempfile.TemporaryDirectory(dir=machine.root.folder) as cache, ThreadPoolExecutor() as pool:
        job = pool.submit(on_gpu, machine, program, GFXRUN_CACHE_DIR=cache)
        while not wait([job], timeout=0.2).done:
            peak = max(peak, translator_peak(machine))
    engines = [kernel.engine for kernel in job.result().kernels if "generate_long_mt19937" in kernel.name]
    if engines != ["jit"]:
        raise ToolError("the longest kernel did not run compiled")
    yield Figure("peak", peak / 1e6, " MB", at_most=2000)


def check_memory(setup: Setup) -> Iterator[Figure]:
    def peak(*tool: str) -> int:
        output = workload(replace(setup, machine=replace(setup.machine, tool=tool)), "memory").finished.output
        return int(re.findall(r"^overhead (\d+)$", output, re.M)[0]) + (256 << 20)

    plain = peak("run")
    yield Figure("peak, with 256 MiB touched", peak("check") / plain, at_most=1.5)
    yield Figure("the same with --all", peak(*CHECK_ALL) / plain, at_most=3)


def check_scaling(setup: Setup) -> Iterator[Figure]:
    machine = replace(setup.machine, tool=CHECK_ALL)
    yield from scaling(replace(setup, machine=machine))
    program = hip_program(machine, "growing_data")
    on_gpu(compiling(machine), program, "1", "1")
    outputs = {"1": "", "10": ""}
    for _ in range(setup.rounds):
        for times in outputs:
            outputs[times] += on_gpu(machine, program, times, str(setup.passes)).finished.output
    usual, tenfold = (median_timings(output)["data"] for output in outputs.values())
    yield cost("data", tenfold, usual, 11)
    small, large = (max(map(int, re.findall(r"^rise (\d+)$", output, re.M))) for output in outputs.values())
    yield Figure("the data's rise in memory", large / small, at_most=11)


def idle(setup: Setup) -> Iterator[Figure]:
    time = timings(workload(setup, "idle"))["idle"]
    yield Figure("share of one core", 100 * time.cpu_seconds / time.seconds, "%", at_most=0.1)


@dataclass(frozen=True)
class Row:
    gpu: str
    title: str
    measure: Callable[[Setup], Iterator[Figure]]


ROWS = {
    "opencl": Row("gfx1030", "speed against the faster of PoCL and Intel's OpenCL", opencl),
    "opencl-wave64": Row("gfx90a", "speed against the faster of PoCL and Intel's OpenCL", opencl),
    "more": Row("gfx1030", "the same on five more kernels", partial(opencl_on, MORE)),
    "more-wave64": Row("gfx90a", "the same on five more kernels", partial(opencl_on, MORE)),
    "untuned": Row("gfx1030", "the same on five kernels that nothing was tuned on", partial(opencl_on, UNTUNED)),
    "untuned-wave64": Row("gfx90a", "the same on five kernels that nothing was tuned on", partial(opencl_on, UNTUNED)),
    "llama": Row("gfx1030", "speed against llama.cpp's CPU back end", language_model),
    "sgemm": Row("gfx1030", "speed against OpenBLAS sgemm", partial(gemm, precision="f32")),
    "hgemm-mfma": Row("gfx90a", "speed against OpenBLAS sgemm", partial(gemm, precision="f16")),
    "hgemm-wmma": Row("gfx1100", "speed against OpenBLAS sgemm", partial(gemm, precision="f16")),
    "cold-cache": Row("gfx1030", "time of a thousand small kernels against --engine interpret", cold_cache),
    "warm-up": Row("gfx1030", "time of each run of llama-bench from an empty cache", warm_up),
    "cold-sample": Row("gfx1030", "time of 300 of rocBLAS's tests with an empty cache against a full one", cold_sample),
    "threads": Row("gfx1030", "speed of two threads against one", threads),
    "check": Row("gfx1030", "time of check against run", partial(tool_cost, tool=("check",), mean=2, each=5)),
    "check-all": Row("gfx1030", "time of check --all against run", partial(tool_cost, tool=CHECK_ALL, mean=6)),
    "profile": Row("gfx1030", "time of profile against run", partial(tool_cost, tool=("profile",), mean=2)),
    "check-memory": Row("gfx1030", "memory under gfxrun check against gfxrun run", check_memory),
    "check-scaling": Row("gfx1030", "ten times the work against the usual, under check --all", check_scaling),
    "passes": Row("gfx90a", "speed with each pass against the speed without it", passes),
    "helper": Row("gfx90a", "the translator's memory on the longest shipped kernel", helper),
    "scaling": Row("gfx1030", "time of ten times the work against the usual", scaling),
    "memory": Row("mi300x", "resident memory with 90% of the card allocated", memory),
    "idle": Row("gfx1030", "CPU use of a sleeping program", idle),
}
