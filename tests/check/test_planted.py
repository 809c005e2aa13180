"""Each planted fault is named by kind, kernel and line, and its corrected twin gives no finding."""

import itertools
import re
from collections import defaultdict

from checking import PLANTED, PROGRAMS, CheckTest, line_with, lines_of, stack_lines

GPUS = ("gfx906", "gfx1030")  # Waves of 64 lanes, and of 32.
ENGINES = ("interpret", "jit")


def read_marks():
    """For each kernel, the kind that planted.hip expects and the lines that it marks."""
    kinds, lines, kernel = {}, defaultdict(dict), None
    for number, line in enumerate(PLANTED.read_text().splitlines(), 1):
        if start := re.match(r"KERNEL (\w+)", line):
            kernel = start[1]
        if mark := re.search(r"  // (finds ([\w-]+)|and)(?: in (\w+))?$", line):
            lines[mark[3] or kernel]["finds" if mark[2] else "and"] = number
            if mark[2]:
                kinds[mark[3] or kernel] = mark[2]
    return kinds, lines


KINDS, LINES = read_marks()


def name_of(finding):
    return re.search(r"(\w+)[<(]", finding["kernel"])[1]


def named_lines(finding):
    return {line for place in finding["places"] for line in lines_of(place)}


class Planted(CheckTest):
    def findings(self, area, *options, gpu="gfx1030"):
        found = defaultdict(list)
        for finding in self.check("--gpu", gpu, *options, PROGRAMS / "planted", area, "broken")["findings"]:
            found[name_of(finding)].append(finding)
        return found

    def assert_area(self, area, expected, *options):
        for gpu, engine in itertools.product(GPUS, ENGINES):
            with self.subTest(gpu=gpu, engine=engine):
                found = self.findings(area, "--engine", engine, *options, gpu=gpu)
                self.assertEqual(sorted(found), sorted(expected), self.result.stderr)
                for kernel, findings in found.items():
                    self.assert_named(kernel, findings)
                twin = ("--gpu", gpu, "--engine", engine, *options, PROGRAMS / "planted", area, "fixed")
                self.assertEqual(self.check(*twin, status=0)["findings"], [])

    def assert_named(self, kernel, findings):
        marks = LINES[kernel]
        self.assertEqual({finding["kind"] for finding in findings}, {KINDS[kernel]}, kernel)
        self.assertEqual({finding["file"] for finding in findings}, {str(PLANTED)}, kernel)
        if KINDS[kernel] == "lds-race":  # Either of a race's two places may come first.
            self.assertTrue(any(named_lines(finding) >= set(marks.values()) for finding in findings), findings)
        else:
            self.assertEqual([finding["line"] for finding in findings], [marks["finds"]], kernel)
            self.assertLessEqual(set(marks.values()), named_lines(findings[0]), kernel)

    def kernels(self, *kinds):
        return [kernel for kernel, kind in KINDS.items() if kind in kinds]

    def test_bounds(self):
        self.assert_area("bounds", self.kernels("out-of-bounds", "use-after-free"))

    def test_races(self):
        self.assert_area("races", self.kernels("lds-race"))

    def test_nans(self):
        self.assert_area("nans", self.kernels("nan"), "--nan")

    def test_unwritten(self):
        self.assert_area("unwritten", self.kernels("uninitialized-read"), "--uninitialized")

    def test_endless_wait(self):
        self.assert_area("flag", ["waitsForFlag"], "--timeout", "0.5")

    def test_endless_loop(self):
        self.assert_area("loop", ["stepsOverItsEnd"], "--timeout", "0.5")

    def test_bad_accesses_are_explained_and_contained(self):
        found = {kernel: finding for kernel, (finding,) in self.findings("bounds").items()}
        self.assertIn("the host's memory holds 5\n", self.result.stdout)
        write = found["writePastEnd"]
        self.assertEqual((write["allocation"]["size"], write["allocation"]["distance"]), (400, 0))
        self.assertEqual(
            (write["group"], write["work_item"], write["wave"], write["lane"]), ([0] * 3, [100, 0, 0], 3, 4)
        )
        self.assertIn("global_store_dword", write["places"][0]["instruction"])
        self.assertIn(line_with(PLANTED, "the launch of writePastEnd"), stack_lines(write, "launched by"))
        self.assertEqual(found["readBeforeStart"]["allocation"]["distance"], -4)
        self.assertEqual(found["oneByteOver"]["allocation"]["size"], 37)
        self.assertIn("ends 8 bytes past it", found["vectorTail"]["message"])
        self.assertIn("null pointer", found["throughNull"]["message"])
        self.assertEqual(found["throughNull"]["count"], 128)
        self.assertIn("plain host pointer", found["throughHostPointer"]["message"])
        wrapped = {kernel for kernel, finding in found.items() if "wrapped 32-bit" in " ".join(finding["details"])}
        self.assertEqual(wrapped, {"unsignedUnderflow", "signedOverflow"})
        freed = found["readFreed"]
        self.assertIn(line_with(PLANTED, "the allocation of freed"), stack_lines(freed, "allocated by"))
        self.assertIn(line_with(PLANTED, "the release of freed"), stack_lines(freed, "freed by"))

    def test_a_nan_has_its_operands(self):
        found = self.findings("nans", "--nan")
        self.assertIn("the operands 0, 0,", found["zeroOverZero"][0]["message"])
        self.assertIn("the operand -", found["rootOfNegative"][0]["message"])
        self.assertIn("the operands inf, inf,", found["softmaxOverflow"][0]["message"])

    def test_a_hang_names_the_address(self):
        (hang,) = self.findings("flag", "--timeout", "0.5")["waitsForFlag"]
        self.assertEqual(hang["address"], hang["allocation"]["base"])
        self.assertIn(f"and 1 more waiting on address {hang['address']}, which holds 0", hang["places"][0]["role"])
        self.assertIn("wave 2 of group (0, 0, 0) and 1 more waiting at a barrier", hang["places"][1]["role"])
