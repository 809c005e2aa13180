"""gfxrun inspect, on the samples that the binary readers' tests build."""

import json
import resource
import shutil
import struct

from harness import SAMPLES, CommandTest

LIBRARY = SAMPLES / "libkernels.so"


class InspectTest(CommandTest):
    def files(self, *arguments, **options):
        report = json.loads(self.gfxrun("inspect", "--json", *arguments, **options).stdout)
        self.assertEqual(report["version"], 1)
        return report["files"]

    def kernels(self, *arguments):
        return {
            target["target"]: [kernel["demangled"].split("(")[0] for kernel in target["kernels"]]
            for target in self.files(*arguments)[0]["targets"]
        }

    def test_lists_targets_and_kernels(self):
        expected = {"gfx803": ["shift"], "gfx90a:xnack+": ["scale"], "gfx1100": ["scale", "shift"]}
        self.assertEqual(self.kernels(LIBRARY), expected)
        text = self.gfxrun("inspect", LIBRARY).stdout
        self.assertRegex(text, r"gfx803 .* v6, compressed +unsupported target")
        self.assertIn("shift(float*, int)", text)

    def test_says_whether_each_kernel_can_run(self):
        def verdicts(*options):
            return [target["kernels"][0]["runnable"] for target in self.files(*options, LIBRARY)[0]["targets"]]

        self.assertEqual(verdicts(), [False, True, True])
        self.assertEqual(verdicts("--quick"), [False, None, None])

    def test_emits_the_chosen_kernels(self):
        listing = self.gfxrun("inspect", "--emit", "asm", "--gpu", "gfx1100", "--kernel", "shift", LIBRARY).stdout
        self.assertIn("s_endpgm", listing)
        self.assertNotIn("scale", listing)
        self.assertIn("needs --gpu", self.gfxrun("inspect", "--emit", "ir", LIBRARY, status=2).stderr)

    def test_resources(self):
        (target,) = self.files(SAMPLES / "described.co")[0]["targets"]
        self.assertEqual(target["code_object_versions"], [5])
        expected = {"vgprs": 37, "sgprs": 20, "lds_bytes": 4096, "scratch_bytes": 48, "dynamic_stack": True}
        self.assertEqual({key: target["kernels"][0][key] for key in expected}, expected)

    def test_filters(self):
        self.assertEqual(self.kernels("--gpu", "mi210:xnack+", LIBRARY), {"gfx90a:xnack+": ["scale"]})
        self.assertEqual(self.kernels(LIBRARY, "-g", "rx7900xtx", "--kernel", "sh*"), {"gfx1100": ["shift"]})
        result = self.gfxrun("inspect", "--gpu", "mi210", LIBRARY, status=1)
        self.assertIn("no code for gfx90a:sramecc+:xnack-, only for gfx803, gfx90a:xnack+, gfx1100", result.stderr)
        self.assertIn("no kernel matches", self.gfxrun("inspect", "-k", "absent", LIBRARY, status=1).stderr)

    def test_a_folder_is_searched_and_damage_does_not_hide_the_rest(self):
        (self.folder / "package/lib").mkdir(parents=True)
        shutil.copy(LIBRARY, self.folder / "package/lib/good.so")
        shutil.copy(SAMPLES / "libmiddle.so", self.folder / "package/no_code.so")
        (self.folder / "package/cut.so").write_bytes(LIBRARY.read_bytes()[:9000])
        cut, good = self.files("package", status=1)
        self.assertIn("truncated", cut["error"])
        self.assertEqual((good["path"], good["error"], len(good["targets"])), ("package/lib/good.so", None, 3))

    def test_foreign_files_are_named(self):
        for contents, cause in [
            (b"", "empty"),
            (b"#!/bin/sh", "script"),
            (b"PK\3\4", "wheel"),
            (b"x", "not a program"),
        ]:
            (self.folder / "[a,b]").write_bytes(contents)
            self.assertRegex(self.gfxrun("inspect", "[a,b]", status=1).stderr, rf"\[a,b\]: .*{cause}")
        self.assertIn("No such file", self.gfxrun("inspect", "missing", status=1).stderr)
        self.assertIn("libkernels.so", self.gfxrun("inspect", SAMPLES / "with_rpath", status=1).stderr)

    def test_a_huge_file_is_listed_from_its_headers(self):
        name = b"hipv4-amdgcn-amd-amdhsa--gfx1030"
        with (self.folder / "huge").open("wb") as file:
            file.write(b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<4Q", 1, 4096, 4 << 30, len(name)) + name)
            file.truncate(4096 + (4 << 30))
        (target,) = self.files("huge", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 << 20,) * 2))[0][
            "targets"
        ]
        self.assertEqual((target["target"], target["bytes"], target["kernels"]), ("gfx1030", 4 << 30, None))

    def test_output_goes_to_a_file_but_never_over_the_input(self):
        shutil.copy(SAMPLES / "plain.bundle", self.folder / "input")
        self.assertEqual(self.gfxrun("inspect", "-o", "out", "input").stdout, "")
        self.assertIn("gfx1100", (self.folder / "out").read_text())
        self.assertIn("would replace", self.gfxrun("inspect", "-o", "./input", "input", status=2).stderr)
