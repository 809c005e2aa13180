"""What the command promises about PTX, on a machine with no card."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_DIR"])
PROGRAM = BUILD / "tests/hip/hip_cases_bare"


class Command(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def gfxrun(self, *arguments: str | Path, tree: Path = BUILD) -> str:
        environment = {"GFXRUN_CACHE_DIR": str(self.folder / "cache"), "LD_LIBRARY_PATH": str(BUILD / "tests/cuda")}
        command = [tree / "bin/gfxrun", *arguments]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def emit(self, target: str, pattern: str, *programs: str | Path) -> Path:
        module = self.folder / "module.ptx"
        self.gfxrun("inspect", "--gpu", target, "--kernel", pattern, "--emit", "ptx", "-o", module, *programs)
        return module

    @unittest.skipUnless(shutil.which("ptxas"), "ptxas is not installed; it comes with the CUDA toolkit")
    def test_ptxas_accepts_a_module_whose_kernels_share_names(self) -> None:
        copy = shutil.copy(PROGRAM, self.folder)
        for target in ("gfx942", "gfx1100"):
            for pattern in ("shuffle", "spin_lock"):
                module = self.emit(target, pattern, PROGRAM, copy)
                entries = re.findall(r"\.entry (\S+)\(", module.read_text())
                self.assertGreaterEqual(len(set(entries)), 4)
                subprocess.run(["ptxas", "-arch=sm_90", module, "-o", self.folder / "module.cubin"], check=True)

    def test_a_divergent_loop_needs_no_vote_in_each_turn(self) -> None:
        for target in ("gfx1100", "gfx1201"):
            text = self.emit(target, "collatz", PROGRAM).read_text().split(".entry")[1]
            loops = re.findall(r"^(\$L__\w+):(?=((?s:.)*?)bra\s+\1;)", text, re.M)
            self.assertTrue(loops)
            self.assertEqual([label for label, body in loops if "vote." in body], [])

    def test_a_cache_that_inspect_filled_needs_no_translator(self) -> None:
        self.emit("gfx1100", "spin_lock", PROGRAM)
        tree, stats = self.folder / "tree", self.folder / "stats.json"
        for part in ("bin", "lib/gfxrun"):
            shutil.copytree(BUILD / part, tree / part, ignore=shutil.ignore_patterns("gfxrun-translator"))
        options = ["--gpu", "gfx1100", "--engine", "cuda", "--stats", stats]
        self.assertIn("PASS", self.gfxrun("run", *options, "--", PROGRAM, "progress.spin_lock", tree=tree))
        (kernel,) = json.loads(stats.read_text())["kernels"]
        self.assertEqual((kernel["engine"], kernel["launches"]), ("cuda", 1))
