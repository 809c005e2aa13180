"""What one process sees of its GPUs. The cards' figures are those of ROCm's table of GPU specifications."""

import json
import resource
import signal
import subprocess
import time

from guest import GIB, GUEST, MIB, GuestTest, limited
from harness import BUILD, CC


class DeviceTest(GuestTest):
    def test_pitched_memory_works(self):
        self.assertEqual(self.guest("rx6900xt", "pitched").stdout, "right\n")

    def test_groups_sit_out_a_delay_side_by_side(self):
        groups, seconds, hertz = 40, 0.25, 100_000_000
        for engine in ["interpret", "auto"]:
            start = time.monotonic()
            self.guest(
                "rx6900xt", "delay", groups, int(seconds * hertz), options=["--engine", engine, "--threads", "1"]
            )
            self.assertTrue(seconds < time.monotonic() - start < groups * seconds / 2)

    def test_caches_and_alignments(self):
        self.assertEqual(self.guest("mi210", "describe").stdout, f"l2={8 * MIB} alignment=256 pitch=256\nright\n")

    def test_links_between_gpus(self):
        for gpus, expected in [
            ("mi250*2", "peer=1 type=4 hops=1"),
            ("mi210*2", "peer=1 type=2 hops=2"),
            ("mi210;mi210,nopeer", "peer=0 type=0 hops=0"),
        ]:
            with self.subTest(gpus):
                self.assertEqual(self.guest(gpus, "link").stdout, f"{expected}\nright\n")

    def test_many_small_allocations_fit_under_a_data_limit(self):
        self.guest("rx6900xt", "small", 11_000, **limited(resource.RLIMIT_DATA, 3 * GIB))

    def test_waiting_groups_fit_under_a_data_limit(self):
        for engine in ["interpret", "jit"]:
            options = {"options": ["--engine", engine, "--threads", "2"], **limited(resource.RLIMIT_DATA, 2 * GIB)}
            self.guest("rx6900xt", "wait", 480, **options)
            self.guest("mi210", "cooperate", **options)

    def test_a_real_shortage_names_its_limit(self):
        for kind, name in [(resource.RLIMIT_DATA, "`ulimit -d`"), (resource.RLIMIT_AS, "`ulimit -v`")]:
            result = self.guest("rx6900xt", "hold", 8 * GIB, **limited(kind, 4 * GIB))
            self.assertEqual(result.stdout, "hipErrorOutOfMemory\nright\n")
            self.assertIn(name, result.stderr)

    def test_limits_that_leave_no_room_to_start_are_named(self):
        for flag, value in [("-v", 300_000), ("-v", 500_000), ("-v", 800_000), ("-d", 300_000), ("-n", 5)]:
            with self.subTest(flag=flag, value=value):
                result = self.shell("rx6900xt", f"ulimit {flag} {value}; exec {GUEST} launch 1", status=1)
                self.assertIn(f"`ulimit {flag}`", result.stderr)

    def test_a_cooperative_launch_that_an_nvidia_card_cannot_hold_names_the_cure(self):
        options = {"options": ["--engine", "cuda"], "env": {"LD_LIBRARY_PATH": str(BUILD / "tests/cuda")}}
        self.assertIn("`,cus=N`", self.guest("mi210,cus=304", "cooperate", status=-signal.SIGABRT, **options).stderr)
        self.guest("mi210,cus=1", "cooperate", **options)


class FaultsTest(GuestTest):
    def assert_faults(self, message, gpus, *case):
        for engine in ["interpret", "jit"]:
            with self.subTest(engine):
                result = self.guest(gpus, *case, options=["--engine", engine], status=-signal.SIGABRT)
                self.assertIn("memory access fault", result.stderr)
                self.assertIn(message, result.stderr)
        return result

    def test_a_stack_overflow_names_the_cure(self):
        self.assert_faults("hipLimitStackSize", "rx6900xt", "stack")

    def test_freed_managed_memory(self):
        self.assert_faults("It wrote 4 bytes", "rx6900xt", "freed-managed")
        self.assertIn("in kernel put", self.gfxrun("check", "-g", "gfx1030", GUEST, "freed-managed", status=1).stderr)

    def test_read_only_pages_can_be_read_but_not_written(self):
        self.assertEqual(self.assert_faults("mapped read-only", "rx6900xt", "read-only").stdout, "read 5\n")
        self.assert_faults("It wrote 4 bytes", "mi210:xnack+", "read-only-xnack")

    def test_unreadable_pages_cannot_be_registered(self):
        self.guest("rx6900xt", "unreadable")

    def test_another_gpus_memory_needs_peer_access(self):
        self.assert_faults("hipDeviceEnablePeerAccess", "rx6900xt*2", "peer", 0)
        self.guest("rx6900xt*2", "peer", 1)


class NamesTest(GuestTest):
    def test_a_kernels_name_cannot_drive_the_terminal(self):
        (self.folder / "odd.hip").write_text(
            r'__attribute__((global)) void odd() asm("k\033[31m\007\nz"); '
            "__attribute__((global)) void odd() {}"
        )
        flags = ["--offload-arch=gfx1030", "--offload-device-only", "-nogpulib", "-nogpuinc", "-O1"]
        subprocess.run([CC, *flags, "odd.hip", "-o", "odd.co"], cwd=self.folder, check=True)
        for form in ["asm", "ir", "llvm", "ptx"]:
            listing = self.gfxrun("inspect", "--emit", form, "odd.co").stdout
            self.assertNotRegex(listing, "[\x1b\x07]|\nz")
            self.assertEqual(r"k\x1b[31m\x07\x0az" in listing, form in ["asm", "ir"])


class StatisticsTest(GuestTest):
    def launches(self):
        kernels = json.loads((self.folder / "stats.json").read_text())["kernels"]
        return next(kernel["launches"] for kernel in kernels if kernel["name"] == "put")

    def test_launches_outlive_a_killed_program(self):
        for count, killer in [(3, signal.SIGTERM), (10_000, signal.SIGKILL)]:
            self.guest("rx6900xt", "launch", count, int(killer), options=["--stats", "stats.json"], status=-killer)
            self.assertEqual(self.launches(), count)

    def test_lost_statistics_are_a_failure(self):
        for script in [f"{GUEST} no-room", f'{GUEST} launch 1; rm -r "$TMPDIR"/gfxrun-*']:
            with self.subTest(script):
                result = self.shell("rx6900xt", script, "--stats", "stats.json", status=125)
                self.assertIn("results were lost", result.stderr)
                self.assertFalse((self.folder / "stats.json").exists())
