"""What a program in the root needs in order to reach the host's NVIDIA card."""

import re
from dataclasses import dataclass
from pathlib import Path

from conformance import process
from conformance.process import ToolError

DRIVER = "libcuda.so.1"
# The driver loads its PTX compiler by name, from these.
COMPILER = ("libnvidia-ptxjitcompiler.so*", "libnvidia-gpucomp.so*", "libnvidia-nvvm*.so*")
# The libraries get a folder of their own, since the host's C library lies beside them.
FOLDER_IN_ROOT = "/run/nvidia"


@dataclass(frozen=True)
class Card:
    devices: tuple[Path, ...]
    libraries: tuple[Path, ...]

    def bindings(self) -> list[str]:
        """Return the options for bwrap."""
        options = []
        for device in self.devices:
            options += ["--dev-bind", str(device), str(device)]
        for library in self.libraries:
            options += ["--ro-bind", str(library), f"{FOLDER_IN_ROOT}/{library.name}"]
        return options


def loader_folders(search_path: str) -> list[Path]:
    """Return where the host's loader would look for the driver, given LD_LIBRARY_PATH."""
    known = process.run(["/sbin/ldconfig", "--print-cache"], 60).output
    cached = re.findall(rf"{re.escape(DRIVER)} \(libc6,x86-64.*\) => (.*)/", known)
    return [Path(folder).absolute() for folder in (*search_path.split(":"), *cached) if folder]


def find_card(folders: list[Path], device_folder: Path = Path("/dev")) -> Card:
    driver = next((folder / DRIVER for folder in folders if (folder / DRIVER).is_file()), None)
    if driver is None:
        raise ToolError(f"--engine cuda needs NVIDIA's driver, but {DRIVER} was not found")
    compiler = [
        path for pattern in COMPILER for path in sorted(driver.resolve().parent.glob(pattern)) if path.is_file()
    ]
    return Card(tuple(sorted(device_folder.glob("nvidia*"))), (driver, *compiler))
