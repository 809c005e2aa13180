import json
import os
import stat

from harness import BUILD, CommandTest

GUEST = BUILD / "tests/engine/engine_guest"


class EngineTest(CommandTest):
    def run_guest(self, mode, *options, env=None):
        """The statistics of the guest's kernel."""
        result = self.gfxrun("run", "--gpu", "gfx1030", "--stats", "stats.json", *options, "--", GUEST, mode, env=env)
        self.assertEqual(result.stdout, "right\n")
        kernels = json.loads((self.folder / "stats.json").read_text())["kernels"]
        return next(kernel for kernel in kernels if kernel["name"] == "work")

    def entries(self):
        return list((self.folder / "gfxrun").iterdir())

    def test_a_cold_kernel_stays_in_the_interpreter(self):
        work = self.run_guest("once")
        self.assertEqual((work["engine"], work["launches"], work["interpreted_groups"]), ("interpret", 1, 64))

    def test_a_hot_kernel_is_compiled_and_the_next_run_starts_compiled(self):
        first = self.run_guest("hot")
        self.assertEqual(first["engine"], "jit")
        self.assertGreater(first["interpreted_groups"], 0)
        second = self.run_guest("once")
        self.assertEqual((second["interpreted_groups"], second["compiled_groups"]), (0, 64))

    def test_a_compilation_that_the_last_run_began_is_waited_for(self):
        self.run_guest("hot")
        for entry in self.entries():
            if entry.stat().st_size > 100:  # All but the note that it began.
                entry.unlink()
        work = self.run_guest("once")
        self.assertEqual((work["interpreted_groups"], work["compiled_groups"]), (0, 64))

    def test_a_run_goes_on_from_the_pieces_that_the_last_one_compiled(self):
        in_pieces = {"GFXRUN_PIECE_SIZE": "8"}
        self.run_guest("once", "--engine", "jit", env=in_pieces)
        *pieces, whole = sorted(self.entries(), key=lambda entry: entry.stat().st_size)
        self.assertGreater(len(pieces), 2)
        kept = {entry: entry.stat().st_ino for entry in pieces[1:]}
        whole.unlink()
        pieces[0].unlink()
        self.assertEqual(self.run_guest("once", "--engine", "jit", env=in_pieces)["engine"], "jit")
        self.assertCountEqual(self.entries(), [*pieces, whole])
        self.assertEqual({entry: entry.stat().st_ino for entry in kept}, kept)

    def test_after_warming_the_first_run_starts_compiled(self):
        self.assertIn("in the cache", self.gfxrun("warm", "-k", "work", GUEST).stdout)
        work = self.run_guest("once")
        self.assertEqual((work["interpreted_groups"], work["compile_seconds"]), (0, 0))

    def test_warming_from_statistics_makes_the_very_code_that_the_run_wants(self):
        self.assertEqual(self.run_guest("once")["group_sizes"], [[64, 1, 1]])
        warmed = {"GFXRUN_CACHE_DIR": str(self.folder / "warmed")}
        result = self.gfxrun("warm", "--stats", "stats.json", GUEST, env=warmed)
        self.assertEqual(result.stdout, "1 of 1 kernel in the cache\n")
        self.run_guest("once", "--engine", "jit")
        (entry,) = (self.folder / "warmed").iterdir()
        self.assertIn(entry.name, [made.name for made in self.entries()])

    def test_a_host_uses_only_cached_code_that_it_can_run(self):
        self.gfxrun("warm", "--gpu", "gfx1030", "--portable", "-k", "work", GUEST)
        for isa, engine in [("best", "jit"), ("avx2", "jit"), ("sse2", "interpret")]:
            self.assertEqual(self.run_guest("once", env={"GFXRUN_HOST_ISA": isa})["engine"], engine)

    def test_warming_says_what_is_wrong(self):
        self.assertIn("no kernel", self.gfxrun("warm", "--gpu", "gfx90a", GUEST, status=1).stderr)
        for text in ("", "[]", '{"kernels": [{"name": "work", "target": "gfx1030", "group_sizes": [[0, 1, 1]]}]}'):
            (self.folder / "bad.json").write_text(text)
            self.assertIn("bad.json", self.gfxrun("warm", "--stats", "bad.json", GUEST, status=2).stderr)
        blocked = {"GFXRUN_CACHE_DIR": str(self.folder / "bad.json")}
        self.assertIn("cache", self.gfxrun("warm", "-k", "work", GUEST, status=2, env=blocked).stderr)

    def test_the_cache_is_private(self):
        self.run_guest("once")
        for path in [self.folder / "gfxrun", *self.entries()]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)

    def test_an_entry_that_others_can_write_is_not_used(self):
        for mode, engine in [(0o644, "jit"), (0o620, "interpret"), (0o602, "interpret")]:
            self.run_guest("once", "--engine", "jit")
            for entry in self.entries():
                entry.chmod(mode)
            self.assertEqual(self.run_guest("once")["engine"], engine)

    def test_a_damaged_cache_is_not_used(self):
        for damage in (lambda data: data[: len(data) // 2], lambda data: data[:-9] + bytes(9), lambda data: b""):
            self.run_guest("once", "--engine", "jit")
            for entry in self.entries():
                entry.write_bytes(damage(entry.read_bytes()))
            self.assertEqual(self.run_guest("once")["engine"], "interpret")

    def test_an_entry_under_another_name_is_not_used(self):
        self.run_guest("closes", "--engine", "jit")
        entries = self.entries()
        contents = [entry.read_bytes() for entry in entries]
        for entry, data in zip(entries, contents[1:] + contents[:1], strict=True):
            entry.write_bytes(data)
        self.assertEqual(self.run_guest("closes")["engine"], "interpret")

    def test_a_cache_that_cannot_be_written_only_costs_time(self):
        (self.folder / "file").touch()
        for place in ("/proc/nowhere", str(self.folder / "file")):
            work = self.run_guest("once", "--engine", "jit", env={"GFXRUN_CACHE_DIR": place})
            self.assertEqual(work["engine"], "jit")

    def test_the_cache_keeps_to_its_size_and_spares_other_files(self):
        self.run_guest("once")
        stale, foreign = self.folder / "gfxrun/stale.gfxrun", self.folder / "gfxrun/notes.txt"
        for path in (stale, foreign):
            path.write_bytes(bytes(100_000))
            os.utime(path, (0, 0))
        self.run_guest("once", "--engine", "jit", env={"GFXRUN_CACHE_SIZE": "4K"})
        self.assertEqual((stale.exists(), foreign.exists()), (False, True))

    def test_the_program_may_close_every_descriptor(self):
        self.assertEqual(self.run_guest("closes")["launches"], 1)

    def test_the_trace_has_launches_and_compilations(self):
        self.run_guest("once", "--engine", "jit", "--trace", "trace.json")
        trace = json.loads((self.folder / "trace.json").read_text())
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        self.assertLessEqual({"work", "compile work"}, {event["name"] for event in events})
