"""whisper.cpp transcribes a spoken sentence, and must give the text that its CPU back end gives."""

from pathlib import Path

from conformance import assets
from conformance.machine import Execution, Machine
from conformance.root import Root
from conformance.suite import ProgramSuite, Verdict, judge


def command(root: Root, *options: str) -> list[str | Path]:
    inputs: list[str | Path] = ["-m", assets.speech_model(root), "-f", assets.spoken_sentence(root)]
    greedy = ["--beam-size", "1", "--best-of", "1", "--no-fallback"]
    script = 'text=$(whisper-cli "$@") && echo "text: $text"'
    return ["sh", "-c", script, "sh", *inputs, *greedy, "--no-timestamps", "--threads", "1", *options]


def transcript(output: str) -> str:
    return output.rpartition("text: ")[2].strip()


class Whisper(ProgramSuite):
    name = "whisper"
    gpus = ("v520",)
    case_names = ("sentence",)

    def execute(self, machine: Machine, case: str) -> Execution:
        return machine.run(command(machine.root))

    def verify(self, machine: Machine, case: str, execution: Execution) -> Verdict:
        got = transcript(execution.finished.output)
        want = transcript(machine.root.output(*command(machine.root, "--no-gpu")))
        return judge(bool(want) and got == want, f"GPU: {got}\nCPU: {want}")
