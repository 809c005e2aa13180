#!/usr/bin/env python3
"""Scores `gfxrun doctor --log` on a folder of labelled logs.

Each subfolder holds log.txt and expected.json, with "cause" and optionally "also_acceptable", "fix_keywords" (the
first fix should have one of them) and "must_not_advise" (no fix may have any).
"""

import argparse
import json
import subprocess
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gfxrun", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    cases = sorted(path.parent for path in arguments.folder.glob("*/expected.json"))
    right = helpful = harmful = 0
    for case in cases:
        expected = json.loads((case / "expected.json").read_text())
        command = [arguments.gfxrun, "doctor", "--json", "--log", case / "log.txt"]
        findings = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["findings"]
        cause = findings[0]["cause"] if findings else "none"
        fixes = [finding["fix"] for finding in findings]
        keywords = expected.get("fix_keywords", [])
        harm = [words for words in expected.get("must_not_advise", []) if any(words in fix for fix in fixes)]
        if cause not in [expected["cause"], *expected.get("also_acceptable", [])]:
            print(f"{case.name}: {cause}, expected {expected['cause']}")
        else:
            right += 1
            if fixes and keywords and not any(word in fixes[0] for word in keywords):
                print(f"{case.name}: the fix has none of {keywords}")
            else:
                helpful += 1
        if harm:
            harmful += 1
            print(f"{case.name}: harmful advice {harm}")
    print(f"{len(cases)} logs: {right} right causes, {helpful} with the expected fix, {harmful} with harmful advice")
    return 0 if cases and right == len(cases) and not harmful else 1


if __name__ == "__main__":
    raise SystemExit(main())
