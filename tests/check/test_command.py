"""The options, exit statuses and files of `gfxrun check`."""

import os
import pty
import subprocess

from checking import PROGRAMS, CheckTest

GPU = ("--gpu", "gfx1030")
PLANTED = PROGRAMS / "planted"
BROKEN = (*GPU, PLANTED, "bounds", "broken")


class Command(CheckTest):
    def test_without_findings_the_status_is_the_programs(self):
        report = self.check(*GPU, "sh", "-c", "exit 7", status=7)
        self.assertEqual((report["findings"], report["notes"]), ([], []))
        self.assertIn("warning: no kernel ran", self.result.stderr)

    def test_error_exitcode(self):
        self.check("--error-exitcode", "42", *BROKEN, status=42)
        self.assertNotIn("\033", self.result.stderr)
        self.check("--error-exitcode", "0", *BROKEN, status=0)

    def test_a_crash_loses_no_finding(self):
        kinds = {finding["kind"] for finding in self.check(*GPU, PLANTED, "crash", "broken")["findings"]}
        self.assertEqual(kinds, {"out-of-bounds", "use-after-free"})

    def test_children_report_into_one_result(self):
        script = '"$0" races broken; cd /; "$0" races broken'
        (finding,) = self.check(*GPU, "--kernel", "readAfterWrite", "sh", "-c", script, PLANTED)["findings"]
        self.assertEqual(finding["count"], 2 * 128)  # Each word is written by one wave and read by another.

    def test_a_pattern_that_matches_nothing_is_a_warning(self):
        self.check(*GPU, "--kernel", "absent", PLANTED, "races", "broken", status=0)
        self.assertIn("no kernel that matches 'absent' ran", self.result.stderr)

    def test_suppressions(self):
        rules = self.folder / "known.txt"
        races = ("--suppressions", rules, *GPU, PLANTED, "races", "broken")
        rules.write_text("# Ours.\r\nlds-race: readAfterWrite\r\nnan:writeAfterRead\r\n", encoding="utf-16")
        report = self.check(*races)
        kernels = " ".join(finding["kernel"] for finding in report["findings"])
        self.assertNotIn("readAfterWrite", kernels)
        self.assertIn("writeAfterRead", kernels)
        self.assertGreater(report["suppressed"], 0)
        for rule in ("*:planted.hip", "lds-race:libamdhip64.so*"):
            rules.write_text(rule, encoding="utf-8-sig")
            self.assertEqual(self.check(*races, status=0)["findings"], [])

    def test_bad_options_stop_before_the_program(self):
        (self.folder / "bad.txt").write_text("\nlds-rase:x\n")
        (self.folder / "good.txt").write_text("nan:x\n")
        for options, message in (
            (("--suppressions", "bad.txt"), "bad.txt:2: no finding is of the kind 'lds-rase'; did you mean lds-race?"),
            (("--suppressions", "absent.txt"), "absent.txt"),
            (("--suppressions", "good.txt", "--json", "good.txt"), "would replace"),
            (("--timeout", "soon"), "--timeout takes a number"),
            (("--timeout", "0"), "--timeout takes a number"),
            (("--json", "absent/report.json"), "cannot write"),
        ):
            result = self.gfxrun("check", *GPU, *options, "touch", "ran", status=125)
            self.assertIn(message, result.stderr)
            self.assertFalse((self.folder / "ran").exists())

    def test_a_terminal_gets_colour(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        environment = self.environment | {"TERM": "xterm", "NO_COLOR": ""}
        subprocess.run([self.command, "check", *GPU, "true"], stderr=theirs, env=environment, check=True)
        self.assertIn(b"\033[1;33mwarning", os.read(ours, 4096))

    def test_a_sleeping_gpu_is_a_hang(self):
        options = ("--gpu", "gfx1030,asleep", "--timeout", "0.3")
        (hang,) = self.check(*options, PLANTED, "nans", "fixed")["findings"]
        self.assertEqual(hang["kind"], "hang")
        self.assertIn("asleep", hang["message"])
        self.assertIn("amdgpu.runpm=0", self.result.stderr)

    def test_a_wait_names_its_signal(self):
        for work, waiter in (("copy", "a copy"), ("barrier", "a queue of GPU 0")):
            (hang,) = self.check(*GPU, "--timeout", "0.2", PROGRAMS / "check_waits", work)["findings"]
            signal = self.result.stdout.strip()
            self.assertEqual(hang["message"], f"{waiter} waited more than 0.2 s for the signal {signal}, which holds 7")
            self.assertEqual(hang["stacks"][0]["frames"][-1]["function"], "main")
