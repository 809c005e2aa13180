"""Help, the catalogue, and the answers to bad usage."""

import json
import re
import subprocess

from harness import CC, CommandTest


class UsageTest(CommandTest):
    def test_every_command_has_help(self):
        overview = self.gfxrun("--help").stdout
        commands = re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)
        self.assertLessEqual({"run", "inspect", "gpus"}, set(commands))
        for command in commands:
            self.assertIn(f"Usage: gfxrun {command}", self.gfxrun(command, "--help").stdout)
        self.assertEqual(self.gfxrun(status=2).stderr, overview)

    def test_version(self):
        self.assertRegex(self.gfxrun("--version").stdout, r"^gfxrun \d+\.\d+\.\d+\n$")

    def test_mistakes_get_a_cause_and_the_commands_failure_code(self):
        for arguments, status, message in [
            (["inpsect"], 2, "did you mean 'inspect'"),
            (["./program"], 2, "gfxrun run ./program"),
            (["gpus", "extra"], 2, "unexpected argument 'extra'"),
            (["inspect"], 2, "name a file"),
            (["inspect", "--gpu", "mi201", "x"], 2, "did you mean"),
            (["run"], 125, "name a program"),
            (["run", "--gpu", "rx6600xy", "true"], 125, "did you mean 'rx6600xt'"),
            (["run", "--gpu", "\x1b[2J", "true"], 125, "'\\x1b[2j'"),
            (["run", "--gpu", "--", "true"], 125, "--gpu needs a value"),
            (["run", "--stat", "x", "true"], 125, "did you mean '--stats'"),
            (["run", "--engine=fast", "true"], 125, "auto, interpret, jit, cuda"),
            (["run", "--threads", "0", "true"], 125, "from 1 to 1024"),
            (["run", "--threads", "-1", "true"], 125, "from 1 to 1024"),
        ]:
            with self.subTest(arguments):
                result = self.gfxrun(*arguments, status=status)
                self.assertIn(message, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_a_full_disk_is_not_success(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run([self.command, "gpus"], stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual(result.returncode, 2)
        self.assertIn("No space left", result.stderr)

    def test_catalogue(self):
        self.assertRegex(self.gfxrun("gpus").stdout, r"\nmi210 +gfx90a +CDNA 2 +64 GiB +104 ")
        cards = {card["name"]: card for card in json.loads(self.gfxrun("gpus", "--json").stdout)["gpus"]}
        self.assertEqual((cards["v520"]["target"], cards["v520"]["vram_bytes"]), ("gfx1011", 8 << 30))

    def test_targets_and_their_features_agree_with_llvm(self):
        targets = set(re.findall(r"gfx[0-9a-f-]+(?:generic)?", self.gfxrun("gpus").stdout))
        self.assertGreaterEqual(len(targets), 36)
        for target in targets:
            with self.subTest(target):
                command = [CC, "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-c", "-x", "assembler"]
                subprocess.run([*command, "/dev/null", "-o", "empty.o"], cwd=self.folder, check=True)
                listing = self.gfxrun("inspect", "--json", "empty.o", status=1).stdout
                self.assertEqual(json.loads(listing)["files"][0]["targets"][0]["target"], target)
                flags = int.from_bytes((self.folder / "empty.o").read_bytes()[48:52], "little")
                for feature, bits in [("xnack", 0x300), ("sramecc", 0xC00)] if "generic" not in target else []:
                    self.gfxrun("inspect", "--gpu", f"{target}:{feature}-", "missing", status=1 if flags & bits else 2)
