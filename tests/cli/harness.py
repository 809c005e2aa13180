"""What the tests of the command share."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_DIR"])
SAMPLES = BUILD / "tests/binary/samples"
CC = os.environ["CC"]
CLEAN_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("GFXRUN_", "HSA_", "LD_"))
}


class CommandTest(unittest.TestCase):
    command = BUILD / "bin/gfxrun"

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {**CLEAN_ENVIRONMENT, "TMPDIR": str(self.folder), "XDG_CACHE_HOME": str(self.folder)}

    def gfxrun(self, *arguments, status=0, env=None, **options):
        result = subprocess.run(
            [self.command, *arguments],
            cwd=self.folder,
            env=self.environment | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def compile(self, output, source, *flags):
        path = self.folder / output
        path.parent.mkdir(parents=True, exist_ok=True)
        command = [CC, "-fuse-ld=lld", *flags, "-x", "c", "-", "-o", path]
        subprocess.run(command, input=source, text=True, check=True, cwd=self.folder)
        return path
