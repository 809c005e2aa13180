"""The journal of results: one line for each process, so an interrupted run loses only its last batch."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from conformance.suite import Outcome, Status, Verdict


@dataclass(frozen=True)
class Key:
    suite: str
    gpu: str
    engine: str


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    build: str
    kernels: frozenset[str]
    """Those that the case's process executed."""


Results = dict[str, Result]


def tally(results: Results) -> Counter[Status]:
    return Counter(result.verdict.status for result in results.values())


def count_kernels(results: Results) -> int:
    return len(frozenset[str]().union(*{result.kernels for result in results.values()}))


@dataclass(frozen=True)
class Journal:
    folder: Path
    shard: str = "all"

    def record(self, key: Key, build: str, outcome: Outcome, time: float) -> None:
        entry = {
            "key": [key.suite, key.gpu, key.engine],
            "time": time,
            "build": build,
            "cases": {name: [verdict.status, verdict.detail] for name, verdict in outcome.verdicts.items()},
            "kernels": sorted({kernel.name for kernel in outcome.kernels}),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"[^\w.+-]", "_", f"{key.suite}.{key.gpu}.{key.engine}.{self.shard}.jsonl")
        with (self.folder / name).open("a") as file:
            # The leading line break ends a line that an interruption cut short.
            file.write("\n" + json.dumps(entry))

    def load(self, suite: str = "*") -> dict[Key, Results]:
        """Return the latest result of every case, from all shards."""
        entries = []
        for path in self.folder.glob(f"{suite}.*.jsonl"):
            for line in path.read_text().splitlines():
                try:
                    entries.append(json.loads(line))
                except json.JSONDecodeError:
                    continue
        latest: dict[Key, Results] = {}
        for entry in sorted(entries, key=lambda entry: entry["time"]):
            kernels = frozenset(entry["kernels"])
            for name, (status, detail) in entry["cases"].items():
                result = Result(Verdict(Status(status), detail), entry["build"], kernels)
                latest.setdefault(Key(*entry["key"]), {})[name] = result
        return latest
