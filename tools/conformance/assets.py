"""Models and inputs, fetched and converted on first use."""

import sys
from pathlib import Path

from conformance import process
from conformance.root import CHECKOUT, SETUP_LIMIT, Root

GUEST = Path(__file__).with_name("guest")
SENTENCE = "My name is Peter, and I want to go to the park today."

DOWNLOAD = """
import sys
sys.path.insert(0, sys.argv[1])
from huggingface_hub import snapshot_download
files = ["config.json", "preprocessor_config.json", "tokenizer.json", "model.safetensors"]
snapshot_download(sys.argv[2], local_dir=sys.argv[3], allow_patterns=files)
"""


def python_packages(root: Root, name: str, *arguments: str) -> Path:
    """Return a folder into which the host's pip has installed packages."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *arguments, "--target"]
    return root.artifact(f"python/{name}", lambda out: process.run([*pip, str(out)], SETUP_LIMIT).require("pip"))


def _converted(root: Root, name: str, repository: str, converter: str) -> Path:
    def download(out: Path) -> None:
        client = python_packages(root, "hub", "huggingface_hub")
        command = [sys.executable, "-c", DOWNLOAD, str(client), repository, str(out)]
        process.run(command, SETUP_LIMIT).require(f"downloading {repository}")

    def convert(out: Path) -> None:
        source = root.artifact(f"downloads/{repository}", download)
        root.output("python3", GUEST / converter, source, out, environment={"PYTHONPATH": str(CHECKOUT / "tools")})

    return root.artifact(f"models/{name}", convert)


def language_model(root: Root) -> Path:
    return _converted(
        root, "smollm2-135m-instruct-q8_0.gguf", "HuggingFaceTB/SmolLM2-135M-Instruct", "convert_llama.py"
    )


def speech_model(root: Root) -> Path:
    return _converted(root, "whisper-tiny.bin", "openai/whisper-tiny", "convert_whisper.py")


def spoken_sentence(root: Root) -> Path:
    return root.artifact(
        "models/sentence.wav", lambda out: root.output("espeak-ng", "-v", "en-us", "-s", "140", "-w", out, SENTENCE)
    )
