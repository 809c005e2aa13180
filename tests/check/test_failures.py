"""Each example of examples/failures ends in the report that docs/check.md promises."""

import signal
from pathlib import Path

from checking import PROGRAMS, CheckTest, line_with, lines_of, stack_lines

EXAMPLES = Path(__file__).parents[2] / "examples/failures"
AS_RDNA2 = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}


class Failures(CheckTest):
    def test_model_too_large(self):
        report = self.check("--gpu", "gfx1011,vram=8G", PROGRAMS / "model_too_large", status=2, env=AS_RDNA2)
        self.assertEqual(report["findings"], [])
        (note,) = report["notes"]
        self.assertEqual(note["kind"], "out-of-memory")
        self.assertRegex(note["message"], "request for 46 MiB: .* of its 8 GiB")
        source = EXAMPLES / "model_too_large.hip"
        self.assertIn(line_with(source, "46 * kMiB"), stack_lines(note, "requested by"))
        self.assertRegex(note["stacks"][1]["role"], "^253 MiB")
        self.assertIn(line_with(source, "253 * kMiB"), lines_of(note["stacks"][1]))

    def test_wrong_override(self):
        program = PROGRAMS / "wrong_override"
        (finding,) = self.check("--gpu", "gfx1011", program, env=AS_RDNA2)["findings"]
        line = line_with(EXAMPLES / "wrong_override.hip", "asm volatile")
        self.assertEqual((finding["kind"], finding["line"]), ("wrong-isa", line))
        self.assertIn("global_atomic_csub", finding["details"][0])
        self.assertIn("Unset HSA_OVERRIDE_GFX_VERSION", self.result.stderr)
        plain = self.gfxrun("run", "--gpu", "gfx1011", program, status=-signal.SIGABRT, env=AS_RDNA2)
        self.assertIn(finding["details"][0], plain.stderr)

    def test_an_override_within_a_family_passes(self):
        self.check("--gpu", "gfx1032", PROGRAMS / "wrong_override", status=0, env=AS_RDNA2)
        self.assertEqual(self.result.stdout, "0 tasks remain\n")

    def test_forecast_overflows(self):
        source = EXAMPLES / "forecast_nan.hip"
        (finding,) = self.check("--nan", "--gpu", "mi210", PROGRAMS / "forecast_nan")["findings"]
        self.assertEqual((finding["kind"], finding["line"]), ("nan", line_with(source, "float shifted")))
        self.assertRegex(finding["kernel"], "^softmax")
        (maker,) = (place for place in finding["places"] if "kernel score" in place["role"])
        self.assertEqual(maker["line"], line_with(source, "value * value"))

    def test_forecast_with_a_copied_override(self):
        override = {"HSA_OVERRIDE_GFX_VERSION": "9.0.6"}
        (finding,) = self.check("--gpu", "mi210", PROGRAMS / "forecast_nan", env=override)["findings"]
        self.assertEqual(finding["kind"], "wrong-isa")
        self.assertRegex(finding["message"], "built for gfx906.*is a gfx90a")

    def test_large_gemm(self):
        (finding,) = self.check("--gpu", "gfx906", PROGRAMS / "large_gemm")["findings"]
        line = line_with(EXAMPLES / "large_gemm.hip", "a + offset")
        self.assertEqual((finding["kind"], finding["line"]), ("out-of-bounds", line))
        self.assertEqual(finding["allocation"]["size"], 4 * 1310720 * 864)
        self.assertIn("wrapped 32-bit offset", finding["details"][0])
