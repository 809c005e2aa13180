"""gfxrun run, from a copy of the installed tree whose runtime is a stand-in."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys

from harness import SAMPLES, CommandTest

# Reports the signals that it gets, and leaves at SIGTERM.
LISTENER = """
import os, signal
awaited = {signal.SIGINT, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print(os.getpid(), flush=True)
while (got := signal.sigwait(awaited)) != signal.SIGTERM:
    print(got.name, flush=True)
"""


def leave_report(name, contents):
    return f"printf %s '{contents}' > \"$GFXRUN_REPORT_DIR/{name}.json\";"


class RunTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "prefix"
        (self.prefix / "bin").mkdir(parents=True)
        self.command = shutil.copy(self.command, self.prefix / "bin")
        runtime = "prefix/lib/gfxrun/libhsa-runtime64.so.1"
        self.compile(runtime, "int hsa_init(void) { return 0; }", "-shared", "-Wl,-soname,libhsa-runtime64.so.1")

    def shell(self, script, *options, **keywords):
        return self.gfxrun("run", *options, "--", "sh", "-c", script, **keywords)

    def start_listener(self, **options):
        command = [self.command, "run", "-q", sys.executable, "-c", LISTENER]
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True, **options)
        self.enterContext(process)
        self.addCleanup(process.kill)
        process.stdout.readline()
        return process

    def test_options_reach_the_program(self):
        options = ["--gpu", "GFX90A:xnack+", "--gpu=rx7900xtx,vram=8G", "--engine", "jit", "--threads", "3"]
        result = self.shell("echo $GFXRUN_GPUS $GFXRUN_ENGINE $GFXRUN_THREADS", *options)
        self.assertEqual((result.stdout, result.stderr), ("mi210:xnack+;rx7900xtx,vram=8G jit 3\n", ""))

    def test_variables_are_the_defaults_of_options(self):
        variables = {"GFXRUN_GPUS": "v520", "GFXRUN_ENGINE": "interpret"}
        script = "echo $GFXRUN_GPUS $GFXRUN_ENGINE"
        self.assertEqual(self.shell(script, env=variables).stdout, "v520 interpret\n")
        self.assertEqual(self.shell(script, "-g", "mi50", "--engine=jit", env=variables).stdout, "mi50 jit\n")
        self.assertIn("GFXRUN_THREADS", self.shell(":", env={"GFXRUN_THREADS": "many"}, status=125).stderr)

    def test_arguments_and_streams_pass_untouched(self):
        words = ["--gpu", "--", "", "[a,b]", "++", "a b", "--help", "$HOME"]
        self.assertEqual(self.gfxrun("run", "printf", "%s\n", *words).stdout.splitlines(), words)
        result = self.shell("cat; echo problem >&2; exit 42", "-q", input="text", status=42)
        self.assertEqual((result.stdout, result.stderr), ("text", "problem\n"))

    def test_a_program_that_cannot_start(self):
        self.gfxrun("run", "no-such-program", status=127)
        script = self.folder / "from-windows"
        script.write_bytes(b"#!/bin/sh\r\n")
        self.gfxrun("run", "./from-windows", status=126)
        script.chmod(0o755)
        self.assertIn("line ends", self.gfxrun("run", "./from-windows", status=127).stderr)
        self.assertIn("did you mean ./from-windows", self.gfxrun("run", "from-windows", status=127).stderr)

    def test_an_incomplete_installation(self):
        shutil.rmtree(self.prefix / "lib/gfxrun")
        (self.prefix / "lib/gfxrun").mkdir()
        self.assertIn("incomplete", self.shell(":", status=125).stderr)

    def test_cuda_without_a_card_never_runs_the_program(self):
        self.compile("libcuda.so.1", "int cuInit(int f) { return 100; } int cuDeviceGetCount;", "-shared")
        result = self.shell("echo ran", "--engine", "cuda", env={"LD_LIBRARY_PATH": str(self.folder)}, status=125)
        self.assertIn("needs an NVIDIA card", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_death_by_signal_passes_through_and_leaves_nothing(self):
        result = self.shell("echo $GFXRUN_REPORT_DIR; ulimit -c 0; kill -SEGV $$", status=-signal.SIGSEGV)
        self.assertFalse(os.path.exists(result.stdout.strip()))

    def test_the_exit_status_survives_an_ignored_sigchld(self):
        self.shell("exit 7", status=7, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))

    def test_signals_reach_the_program_once(self):
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, device)
        # The first terminal that a session's leader opens becomes its own.
        name = os.ttyname(device)
        process = self.start_listener(start_new_session=True, preexec_fn=lambda: os.open(name, os.O_RDWR))
        os.write(terminal, b"\x03")
        self.assertEqual(process.stdout.readline(), "SIGINT\n")
        process.send_signal(signal.SIGUSR1)
        self.assertEqual(process.stdout.readline(), "SIGUSR1\n")
        process.terminate()
        self.assertEqual((process.communicate(timeout=60)[0], process.returncode), ("", 0))

    def test_killing_gfxrun_kills_the_program(self):
        process = self.start_listener()
        process.kill()
        self.assertEqual(process.communicate(timeout=60)[0], "")

    def test_a_bundled_runtime_is_replaced_in_children_from_any_install_path(self):
        bundled = "wheel/libhsa-runtime64.so"
        self.compile(bundled, "int hsa_init(void) { return 9; }", "-shared", "-Wl,-soname,libhsa-runtime64.so")
        source = "int hsa_init(void); int main(void) { return hsa_init(); }"
        program = self.compile("wheel/program", source, bundled, "-Wl,--disable-new-dtags,-rpath,$ORIGIN")
        self.assertEqual(subprocess.run([program]).returncode, 9)
        for name in ["plain", "with space", "with:colon", "$LIB"]:
            with self.subTest(name):
                self.prefix = self.prefix.rename(self.folder / name)
                self.command = self.prefix / "bin/gfxrun"
                self.assertEqual(self.shell('cd /; sh -c "$TMPDIR/wheel/program"', "-q").stderr, "")

    def test_preload_order(self):
        self.compile("prefix/lib/gfxrun/libgfxrun-extra.so", "", "-shared")
        own = self.compile("libown.so", "", "-shared")
        preload = self.shell("echo $LD_PRELOAD", env={"LD_PRELOAD": str(own)}).stdout.strip()
        names = [os.path.basename(path) for path in preload.split(":")]
        self.assertEqual(names, ["libhsa-runtime64.so.1", "libgfxrun-extra.so", "libown.so"])

    def chosen_gpu(self, *words, **options):
        result = self.gfxrun("run", "sh", "-c", "echo $GFXRUN_GPUS", *words, **options)
        self.assertIn(f"using --gpu {result.stdout.strip()} ", result.stderr)
        return result.stdout.strip()

    def test_the_gpu_is_chosen_from_the_programs_code(self):
        self.assertEqual(self.chosen_gpu(), "rx6900xt")
        self.assertEqual(self.chosen_gpu(SAMPLES / "with_rpath"), "rx7900xtx")
        self.assertEqual(self.chosen_gpu(SAMPLES / "described.co"), "mi300x")
        self.assertEqual(self.chosen_gpu(env={"HSA_OVERRIDE_GFX_VERSION": "9.0.6"}), "radeon7")

    def test_the_choice_avoids_chips_that_the_programs_hip_cannot_drive(self):
        for version, chips, expected in [
            ("6.4.1", ["gfx90a", "gfx1100"], "rx7900xtx"),
            ("6.4.2", ["gfx90a"], "mi210:xnack+"),
            ("5.2.3", ["gfx90a", "gfx1100"], "mi210:xnack+"),
        ]:
            with self.subTest(version):
                table = "".join(f'const char {chip}[] = "{chip}";' for chip in chips)
                hip = self.compile(f"libamdhip64.so.{version}", table, "-shared")
                link = ["-Wl,--allow-shlib-undefined", hip, SAMPLES / "libkernels.so"]
                self.assertEqual(self.chosen_gpu(self.compile("program", "int main(void) {}", *link)), expected)

    def test_reports_are_merged_even_after_a_crash(self):
        def stats(*kernels):
            fields = ["name", "target", "launches", "seconds"]
            return json.dumps({"kernels": [dict(zip(fields, kernel, strict=True)) for kernel in kernels]})

        script = (
            leave_report("stats-1", stats(("_Z1fi", "gfx906", 2, 0.25), ("g", "gfx906", 1, 0.5)))
            + leave_report("stats-2", stats(("_Z1fi", "gfx906", 3, 0.5), ("g", "gfx1030", 1, 0.125)))
            + leave_report("stats-3", '{"kernels": [{"na')
            + leave_report("trace-1", '[{"pid": 1}]')
            + leave_report("trace-2", "[ ]")
            + leave_report("trace-3", '[{"pid": 3},')
            + leave_report("trace-4", '[{"pid": 4}]')
            + "echo $GFXRUN_STATS$GFXRUN_TRACE; kill -KILL $$"
        )
        result = self.shell(script, "--stats", "stats.json", "--trace", "trace.json", status=-signal.SIGKILL)
        self.assertEqual(result.stdout, "11\n")
        self.assertIn("leaving out stats-3.json", result.stderr)
        merged = json.loads((self.folder / "stats.json").read_text())
        self.assertEqual(merged["version"], 1)
        self.assertEqual(
            [
                (kernel["demangled"], kernel["target"], kernel["launches"], kernel["seconds"])
                for kernel in merged["kernels"]
            ],
            [("f(int)", "gfx906", 5, 0.75), ("g", "gfx906", 1, 0.5), ("g", "gfx1030", 1, 0.125)],
        )
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual(sorted(event["pid"] for event in events), [1, 4])

    def test_a_run_with_no_kernels_still_has_stats(self):
        self.assertEqual(json.loads(self.shell(":", "--stats", "/dev/stdout").stdout), {"version": 1, "kernels": []})

    def test_a_bad_report_path_is_refused_before_the_run(self):
        for options in [["--stats", "missing/stats.json"], ["--trace", "."], ["--stats", "x", "--trace", "./x"]]:
            self.assertEqual(self.shell("echo ran", *options, status=125).stdout, "")
        program = self.compile("program", "int main(void) {}")
        self.assertIn("would replace", self.gfxrun("run", "--stats", "program", program, status=125).stderr)
        self.shell(":", "--stats", "/dev/full", status=125)
