"""What the tests of `gfxrun check` share."""

import json
from pathlib import Path

from harness import BUILD, CommandTest

PROGRAMS = BUILD / "tests/check"
PLANTED = Path(__file__).with_name("planted.hip")


def line_with(source, text):
    (number,) = (number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return number


def lines_of(place):
    return [frame["line"] for frame in place["frames"]]


def stack_lines(finding, role):
    (stack,) = (stack for stack in finding["stacks"] if stack["role"] == role)
    return lines_of(stack)


class CheckTest(CommandTest):
    def check(self, *arguments, status=1, env=None):
        """The JSON report. The process's output is kept in self.result."""
        cache = {"GFXRUN_CACHE_DIR": str(PROGRAMS / "cache")}
        self.result = self.gfxrun("check", "--json", "report.json", *arguments, status=status, env=cache | (env or {}))
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual(report["version"], 1)
        return report
