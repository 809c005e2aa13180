"""`check --all` names each marked line of the programs that cases.h describes, and nothing else."""

import itertools
import re
import signal
from dataclasses import dataclass
from pathlib import Path

from checking import PROGRAMS, CheckTest, lines_of


@dataclass
class Mark:
    kind: str
    lines: set
    case: str = ""
    alone: bool = False


def read_marks(program):
    """A mark belongs to the case that it stands in, or else to the next one, which launches its kernel."""
    marks, pending, current = [], [], None
    for number, line in enumerate(Path(__file__).with_name(f"{program}.hip").read_text().splitlines(), 1):
        if case := re.match(r"(LONE_)?CASE\((\w+)", line):
            current = case
        if found := re.search(r"  // finds ([\w-]+)$", line):
            marks.append(Mark(found[1], {number}))
            pending.append(marks[-1])
        elif line.endswith("  // and"):
            marks[-1].lines.add(number)
        if current and re.fullmatch(r"}|\S.*}", line):
            for mark in pending:
                mark.case, mark.alone = current[2], bool(current[1])
            pending, current = [], None
    return marks


def named_lines(finding, source):
    parts = finding["places"] + [stack for stack in finding["stacks"] if stack["role"] != "allocated by"]
    return {frame["line"] for part in parts for frame in part["frames"] if (frame["file"] or "").endswith(source)}


class Cases(CheckTest):
    def assert_cases(self, program, *options, case=None, without=(), status=1):
        """Returns the findings by case."""
        marks = [mark for mark in read_marks(program) if (mark.case == case if case else not mark.alone)]
        marks = [mark for mark in marks if mark.kind not in without]
        self.assertTrue(marks)
        chosen = [case] if case else []
        report = self.check(*options, PROGRAMS / program, "broken", *chosen, status=status)
        unexplained, by_case = report["findings"] + report["notes"], {}
        for mark in marks:
            of_kind = [one for one in report["findings"] + report["notes"] if one["kind"] == mark.kind]
            naming = [one for one in of_kind if mark.lines <= named_lines(one, f"{program}.hip")]
            self.assertTrue(naming, f"{mark}\n{self.result.stderr}")
            unexplained = [one for one in unexplained if one not in naming]
            by_case[mark.case] = naming[0]
        self.assertEqual([one["text"] for one in unexplained], [])
        fixed = self.check(*options, PROGRAMS / program, "fixed", *chosen, status=0)
        self.assertEqual(fixed["findings"] + fixed["notes"], [], self.result.stderr)
        self.assertIn("ran ", self.result.stdout)
        return by_case

    def test_kernels_on_wave64(self):
        found = self.assert_cases("in_kernels", "--all", "--gpu", "gfx90a", "--engine", "jit")
        self.assertIn("An acquire fence is missing", found["missingAcquire"]["text"])
        self.assertIn("A release fence is missing", found["missingRelease"]["text"])
        self.assertIn("__syncthreads() between", found["withinGroup"]["text"])
        self.assertIn(
            "0 bytes past the end of the 400-byte __shared__ variable 'first'", found["sharedArray"]["message"]
        )
        self.assertIn("__device__ variable 'table'", found["deviceArray"]["message"])

    def test_kernels_on_wave32(self):
        for threads in ("1", "4"):
            options = ("--all", "--gpu", "gfx1030", "--engine", "interpret", "--threads", threads)
            found = self.assert_cases("in_kernels", *options, without=["wave-size"])
            self.assertIn("the fence that is there is too narrow", found["missingAcquire"]["text"])

    def test_unwritten_memory_counts_where_it_is_used(self):
        for gpu, engine in itertools.product(("gfx90a", "gfx1030"), ("interpret", "jit")):
            with self.subTest(gpu=gpu, engine=engine):
                self.assert_cases("unwritten", "--all", "--gpu", gpu, "--engine", engine)
        self.assert_cases("unwritten", "--uninitialized", "--gpu", "gfx90a", case="matrixProduct")

    def test_accesses_that_are_summed_up_still_race(self):
        for case in ("lateInLongRead", "lateInLongGather", "besideOddBytes", "besideGapInReads", "besideGapInWrites"):
            self.assert_cases("in_streams", "--all", "--gpu", "gfx1030", "--engine", "jit", case=case)

    def test_a_default_suppression_is_narrow_and_can_be_turned_off(self):
        def run(mode, *options, status=1):
            report = self.check(
                "--gpu", "gfx1030", *options, PROGRAMS / "in_kernels", mode, "knownHarmless", status=status
            )
            return sorted(finding["message"].split()[0] for finding in report["findings"]), report["suppressed"]

        self.assertEqual(run("fixed", status=0), ([], 1))
        self.assertIn("suppressed as harmless: rocFFT's idle work-items", self.result.stderr)
        self.assertIn("no findings, 1 suppressed", self.result.stderr)
        self.assertEqual(run("broken"), (["write"], 1))
        self.assertEqual(run("fixed", "--no-default-suppressions"), (["read"], 0))

    def test_the_default_checks_pass_correct_synchronisation(self):
        report = self.check("--gpu", "gfx1030", PROGRAMS / "in_kernels", "fixed", status=0)
        self.assertEqual(report["findings"], [])
        self.assertIn("global-race", report["not_checked"])
        self.assertRegex(self.result.stderr, "not checked: .*stream-race")

    def test_the_default_checks_see_a_late_group_race_in_lds(self):
        for gpu, case in itertools.product(("gfx90a", "gfx1030"), ("barrierByGroup", "addressByData", "ldsFlag")):
            self.assert_cases("in_kernels", "--gpu", gpu, "--engine", "jit", "--threads", "1", case=case)

    def test_a_divergent_barrier_replaces_its_races_by_default(self):
        self.assert_cases("in_kernels", "--gpu", "gfx1030", case="divergentBarrier")

    def test_an_undeclared_pool_gives_a_note(self):
        self.assert_cases("in_kernels", "--all", "--gpu", "gfx1030", case="undeclaredPool", status=0)

    def test_more_groups_than_the_card_holds(self):
        for gpu in ("gfx90a", "gfx1030"):
            self.assert_cases("in_kernels", "--gpu", gpu, case="tooManyGroups")

    def test_a_float_atomic_on_fine_grained_memory(self):
        self.assert_cases("in_kernels", "--gpu", "gfx90a", case="floatAtomic")

    def test_streams(self):
        for threads in ("1", "2"):
            found = self.assert_cases("in_streams", "--all", "--gpu", "gfx1030", "--threads", threads)
        early = found["readsBeforeSync"]
        self.assertIn(early["line"], lines_of(early["stacks"][0]))
        self.assertIn("hipStreamSynchronize", early["text"])
        self.assertIn("hipStreamWaitEvent", found["missingEvent"]["text"])

    def test_a_real_crash_stays_one(self):
        self.check("--all", "--gpu", "gfx1030", PROGRAMS / "in_streams", "fixed", "crashes", status=-signal.SIGSEGV)

    def test_peer_access(self):
        self.assert_cases("in_streams", "--gpu", "gfx1030", "--gpu", "gfx1030", case="peerWithoutAccess")
