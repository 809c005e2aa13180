"""Known failures, and the tables of docs/compatibility.md."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.process import ToolError
from conformance.results import Key, Results, count_kernels, tally
from conformance.suite import Status

KNOWN_FAILURES = Path(__file__).with_name("known_failures.toml")
BEGIN = "<!-- Written by ./dev conformance --report. -->"
END = "<!-- End of the written part. -->"


@dataclass(frozen=True)
class KnownFailure:
    suite: str
    case: str
    cause: str
    gpu: str = ""
    detail: str = ""


def load_known_failures(path: Path = KNOWN_FAILURES) -> list[KnownFailure]:
    try:
        return [KnownFailure(**entry) for entry in tomllib.loads(path.read_text()).get("failure", [])]
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise ToolError(f"{path}: {error}") from error


def cause_of(known: Sequence[KnownFailure], key: Key, case: str, detail: str) -> str | None:
    for entry in known:
        patterns = ((entry.case, case), (entry.gpu, key.gpu), (entry.detail, detail))
        if entry.suite == key.suite and all(re.search(pattern, text) for pattern, text in patterns):
            return entry.cause
    return None


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def _rows_of(tables: str, columns: int) -> list[list[str]]:
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in tables.splitlines()]
    return [[cell.strip().replace(r"\|", "|") for cell in row] for row in rows if len(row) == columns]


def render(
    everything: dict[Key, Results], suites: Sequence[str], known: Sequence[KnownFailure], earlier: str = ""
) -> str:
    """Return the tables. A suite, GPU and engine that have no results here keep their rows of the `earlier` tables."""
    measured = {(key.suite, key.gpu, key.engine) for key in everything}
    kept, kept_causes = (
        [
            row
            for row in _rows_of(earlier, columns)
            if row[0] in suites and row[1] != "not run" and (row[0], row[1], row[2]) not in measured
        ]
        for columns in (7, 6)
    )
    rows: list[Sequence[object]] = []
    failures: dict[tuple[Key, str], list[str]] = defaultdict(list)
    for suite in suites:
        keys = sorted((key for key in everything if key.suite == suite), key=lambda key: (key.gpu, key.engine))
        rows += [row for row in kept if row[0] == suite]
        if not keys and all(row[0] != suite for row in kept):
            rows.append([suite, "not run", "", "", "", "", ""])
        for key in keys:
            results = everything[key]
            counts = tally(results)
            rows.append([suite, key.gpu, key.engine, *(counts[status] for status in Status), count_kernels(results)])
            for name, result in results.items():
                if result.verdict.status == Status.FAILED:
                    failures[key, cause_of(known, key, name, result.verdict.detail) or "Not known."].append(name)
    text = _table(["suite", "GPU", "engine", "passed", "failed", "skipped", "kernels executed"], rows)
    if failures or kept_causes:
        causes = [
            [key.suite, key.gpu, key.engine, len(names), f"`{names[0]}`", cause]
            for (key, cause), names in failures.items()
        ]
        text += "\n" + _table(["suite", "GPU", "engine", "failures", "example", "cause"], [*kept_causes, *causes])
    return text


def write_into(page: Path, tables: str) -> None:
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not begin or not end:
        raise ToolError(f"{page} lacks the lines {BEGIN} and {END}")
    page.write_text(f"{before}{BEGIN}\n\n{tables}\n{END}{after}")
