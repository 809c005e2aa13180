"""The Debian unstable roots that hold ROCm, and the folder of things made for them."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance import nvidia, process
from conformance.process import ToolError, note

CHECKOUT = Path(__file__).resolve().parents[2]
SETUP_LIMIT = 1800


@dataclass(frozen=True)
class Release:
    """A version of ROCm. Two cannot be installed side by side, so each has a root of its own."""

    folder_name: str
    clang: str
    packages: str
    experimental: bool = False
    """Whether Debian experimental's packages take the place of unstable's."""


# pocl-opencl-icd conflicts with rocm-opencl-icd, so only PoCL's library is installed.
ROCM_6 = Release(
    "root",
    "clang-21",
    "hipcc libamdhip64-dev rocminfo clinfo librocblas4-tests librocblas4-bench librocblas-dev libmiopen1-tests "
    "libmiopen-dev librocrand1-tests librocfft0-tests librocsolver0-tests librocprim-tests "
    "libhipsolver0 libhipfft0 libhipblaslt1 "
    "libggml0-backend-hip libggml-dev libllama-dev llama.cpp-tools llama.cpp-tests whisper.cpp-tools "
    "rocm-opencl-icd libpocl2t64 opencl-c-headers ocl-icd-opencl-dev libopenblas-pthread-dev "
    "espeak-ng python3-gguf python3-numpy",
)
ROCM_7 = Release(
    "root-rocm7",
    "clang-22",
    "hipcc libamdhip64-dev libhipblaslt1 libhipfft0 libhiprand1 librocrand-dev libmiopen1 librocthrust-dev "
    "libhipcub-dev amd-smi patchelf python3-numpy",
    experimental=True,
)
RCCL = Release(
    "root-rccl",
    "clang-22",
    "hipcc libamdhip64-dev librccl-dev openmpi-bin libopenmpi-dev iproute2 mount",
    experimental=True,
)
# These tests take 1.4 GB, so only those who run them get them.
HIPCUB = Release("root-hipcub", "clang-21", "libhipcub-tests")
# MAGMA links hipSPARSE, and the two need 7 GB.
SPARSE = Release("root-sparse", "clang-21", "libhipsparse1-tests libmagma-rocm-test")
OPENMP = Release(
    "root-openmp", "clang-21", "clang-21 clang-tools-21 lld-21 libomp-21-dev liboffload-21-dev rocm-device-libs-21"
)

# Settings of the runtime and of ROCm reach the programs in the root; the rest of the environment does not.
INHERITED = re.compile(r"(GFXRUN|HSA|HIP|AMD|NCCL|RCCL|GPU|ROCR|ROCBLAS|ROCFFT|MIOPEN|GGML|POCL|XLA|CUDA)_")

# Debian's MIOpen calls the compiler by the path that it had in the package's build folder.
MIOPEN_COMPILER = "/build/reproducible-path/miopen-6.4.3+dfsg/build/clang-21"


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gfxrun-conformance"


def _host_output(*command: str) -> str:
    return process.run(command, 60).require(command[0])


def host_mirror() -> str:
    """Return the address from which the host's apt takes Debian's main archive."""
    mirrors = _host_output(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian", "Component: main"
    ).split()
    if not mirrors:
        raise ToolError("apt knows no Debian archive here: run `apt-get update`, or name one with --mirror")
    return mirrors[0]


@dataclass(frozen=True)
class Root:
    """Commands see the root read-only, and the checkout, `folder` and `shared` under their usual paths."""

    folder: Path
    shared: tuple[Path, ...] = ()
    echo: bool = False
    card: nvidia.Card | None = None
    mirror: str | None = None
    release: Release = ROCM_6

    @property
    def tree(self) -> Path:
        return self.folder / self.release.folder_name

    def prepare(self) -> None:
        """Make the root if there is none."""
        if not shutil.which("bwrap"):
            raise ToolError("bwrap is missing: install the package bubblewrap")
        (self.folder / "home").mkdir(parents=True, exist_ok=True)
        if not self.tree.exists():
            self._bootstrap(self.mirror or host_mirror())
        status = (self.tree / "var/lib/dpkg/status").read_text(errors="replace")
        missing = set(self.release.packages.split()) - set(
            re.findall(r"^Package: (\S+)\nStatus: install ok installed", status, re.M)
        )
        if missing:
            raise ToolError(f"{self.tree} lacks {', '.join(sorted(missing))}: delete it, and it will be made anew")

    def _bootstrap(self, mirror: str) -> None:
        if not shutil.which("mmdebstrap"):
            raise ToolError("mmdebstrap is missing: install the package of that name")
        note(f"Making a Debian unstable root of several gigabytes in {self.tree}")
        partial = self.tree.with_suffix(".partial")
        if partial.exists():
            raise ToolError(f"{partial} is left from an attempt that did not finish: delete it")
        command = ["mmdebstrap", "--variant=apt", "--include=" + ",".join(self.release.packages.split())]
        if "false" in _host_output("apt-config", "dump", "Acquire::Check-Valid-Until"):
            command.append('--aptopt=Acquire::Check-Valid-Until "false"')
        sources = [mirror]
        if self.release.experimental:
            command.append('--aptopt=APT::Default-Release "experimental"')
            sources.append(f"deb {mirror} experimental main")
        if subprocess.run([*command, "sid", str(partial), *sources], check=False).returncode != 0:
            raise ToolError("mmdebstrap could not make the root")
        partial.rename(self.tree)

    def command(self, arguments: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> list[str]:
        """Return the host command that runs `arguments` in the root."""
        command = ["bwrap", "--die-with-parent", "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys"]
        for name in ("usr", "etc", "var"):
            command += ["--ro-bind", str(self.tree / name), f"/{name}"]
        for name in ("bin", "lib", "lib64"):
            command += ["--symlink", f"usr/{name}", f"/{name}"]
        command += ["--symlink", "/usr/bin/clang-21", MIOPEN_COMPILER, "--bind", "/tmp", "/tmp"]
        for path in (CHECKOUT, *self.shared):
            command += ["--ro-bind", str(path), str(path)]
        home = str(self.folder / "home")
        command += ["--bind", str(self.folder), str(self.folder), "--chdir", home, "--clearenv"]
        variables = {name: value for name, value in os.environ.items() if INHERITED.match(name)}
        variables |= {"PATH": "/usr/bin", "HOME": home, "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
        variables |= environment or {}
        if self.card:
            command += self.card.bindings()
            folders = (variables.get("LD_LIBRARY_PATH"), nvidia.FOLDER_IN_ROOT)
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        for name, value in variables.items():
            command += ["--setenv", name, value]
        return [*command, *map(str, arguments)]

    def output(self, *arguments: str | Path, environment: Mapping[str, str] | None = None) -> str:
        """Run a command that must succeed, without the virtual GPU."""
        finished = process.run(self.command(arguments, environment), SETUP_LIMIT, echo=self.echo)
        return finished.require(Path(arguments[0]).name)

    def artifact(self, name: str, make: Callable[[Path], object], inputs: Sequence[Path] = ()) -> Path:
        """Return the file or folder `name`, calling `make` for it if it is missing or older than an input."""
        path = self.folder / name
        if path.exists() and all(source.stat().st_mtime <= path.stat().st_mtime for source in inputs):
            return path
        note(f"Making {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{os.getpid()}-{path.name}")
        try:
            make(partial)
            partial.replace(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            partial.unlink(missing_ok=True)
        return path

    def program(self, source: Path, *flags: str, variant: str = "host") -> Path:
        """Return a program compiled in the root from one C++ or HIP file."""
        compiler = "hipcc" if source.suffix == ".hip" else "clang++-21"
        return self.artifact(
            f"programs/{source.stem}-{variant}",
            lambda out: self.output(compiler, "-std=c++20", "-O2", "-Wall", source, *flags, "-o", out),
            [source, *source.parent.glob("*.h")],
        )
