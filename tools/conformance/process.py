"""Runs one command under a time limit and keeps its output."""

import os
import re
import select
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
STACK_FRAME = re.compile(r"\) ?\[0x[0-9a-f]+\]$")
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class ToolError(Exception):
    """A problem that the user can act on, shown without a traceback."""


@dataclass(frozen=True)
class Finished:
    """What a command did. The output is standard output and standard error together."""

    status: int
    output: str
    timed_out: bool = False
    seconds: float = 0
    cpu_seconds: float = 0

    def tail(self, lines: int = 10) -> str:
        telling = [line[:300] for line in self.output.splitlines() if line.strip() and not STACK_FRAME.search(line)]
        return "\n".join(telling[-lines:])

    def ending(self) -> str:
        how = "timed out" if self.timed_out else f"exit status {self.status}"
        return f"{how}\n{self.tail()}"

    def require(self, what: str) -> str:
        """Return the output, or raise if the command failed."""
        if self.status != 0:
            raise ToolError(f"{what} failed: {self.ending()}")
        return self.output


def run(command: Sequence[str], limit: float, progress: re.Pattern[str] | None = None, echo: bool = False) -> Finished:
    """Run a command for at most `limit` seconds, counted anew from each line that matches `progress`."""
    if echo:
        print("+", shlex.join(command), file=sys.stderr, flush=True)
    start = time.monotonic()
    deadline = start + limit
    output = bytearray()
    scanned = 0
    ended = False
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0
    ) as child:
        assert child.stdout is not None
        try:
            while (left := deadline - time.monotonic()) > 0 and select.select([child.stdout], [], [], left)[0]:
                chunk = os.read(child.stdout.fileno(), 1 << 16)
                if not chunk:
                    ended = True
                    break
                output += chunk
                if echo:
                    print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)
                lines_end = output.rfind(b"\n") + 1
                if progress and progress.search(_clean(output[scanned:lines_end])):
                    deadline = time.monotonic() + limit
                scanned = lines_end
        finally:
            if not ended:
                os.killpg(child.pid, signal.SIGKILL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    return Finished(
        child.returncode, _clean(output), not ended, time.monotonic() - start, usage.ru_utime + usage.ru_stime
    )


def _clean(output: bytearray) -> str:
    return CONTROL.sub("", COLOUR.sub("", output.decode(errors="replace")))


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
