"""Usage: convert_whisper.py FOLDER OUT. Converts a Whisper checkpoint to the file format of whisper.cpp."""

import re
import struct
import sys
from pathlib import Path

import numpy as np

from conformance.guest.checkpoint import read_json, read_tensors

MAGIC = 0x67676D6C
HEADER = (
    "vocab_size",
    "max_source_positions",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "max_target_positions",
    "d_model",
    "decoder_attention_heads",
    "decoder_layers",
    "num_mel_bins",
)
RENAMES = (
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"_attn_layer_norm", "_attn_ln"),
    (r"self_attn", "attn"),
    (r"encoder_attn", "cross_attn"),
    (r"q_proj", "query"),
    (r"k_proj", "key"),
    (r"v_proj", "value"),
    (r"out_proj", "out"),
    (r"fc1", "mlp.0"),
    (r"fc2", "mlp.2"),
    (r"final_layer_norm", "mlp_ln"),
    (r"encoder\.layer_norm", "encoder.ln_post"),
    (r"decoder\.layer_norm", "decoder.ln"),
    (r"embed_positions\.weight", "positional_embedding"),
    (r"embed_tokens", "token_embedding"),
)


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def token_bytes(token: str) -> bytes:
    """Undo byte-level BPE's spelling, which writes the unprintable bytes as the characters from U+0100 on."""
    unprintable = [*range(33), *range(127, 161), 173]
    return bytes(code if code < 256 else unprintable[code - 256] for code in map(ord, token))


def convert(folder: Path, out: Path) -> None:
    config = read_json(folder, "config")
    filters = np.array(read_json(folder, "preprocessor_config")["mel_filters"], "<f4")
    vocabulary = read_json(folder, "tokenizer")["model"]["vocab"]
    with out.open("wb") as file:
        file.write(integers(MAGIC, *(config[key] for key in HEADER), 1))  # 1: matrices are half precision.
        file.write(integers(*filters.shape) + filters.tobytes() + integers(len(vocabulary)))
        for token in map(token_bytes, sorted(vocabulary, key=vocabulary.get)):
            file.write(integers(len(token)) + token)
        for original, tensor in read_tensors(folder):
            name = original
            for pattern, replacement in RENAMES:
                name = re.sub(pattern, replacement, name)
            half = tensor.ndim > 1 and "positional" not in name
            shape = (*tensor.shape, 1) if re.search(r"conv\d\.bias", name) else tensor.shape
            file.write(integers(len(shape), len(name), half, *reversed(shape)) + name.encode())
            file.write(tensor.astype("<f2" if half else "<f4").tobytes())


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
