"""Usage: jax_cases.py CASE. Computes one case with JAX on the GPU and on the CPU, and prints how far they differ."""

import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Array = Any
GRID_NODES, MESH_NODES, FEATURES, WIDTH, STEPS = 288, 42, 12, 32, 2

random = np.random.default_rng(1)


def normal(*shape: int) -> Array:
    return random.standard_normal(shape, dtype=np.float32)


def products() -> tuple[Callable[..., Array], Any]:
    def compute(a: Array, b: Array, batch: Array) -> Array:
        return jax.numpy.einsum("bij,jk->bik", batch, a @ b)

    return compute, (normal(96, 130), normal(130, 72), normal(3, 50, 96))


def perceptron_weights(inputs: int, outputs: int = WIDTH) -> tuple[Array, ...]:
    return normal(inputs, WIDTH) / inputs**0.5, normal(WIDTH), normal(WIDTH, outputs) / WIDTH**0.5


def perceptron(weights: tuple[Array, ...], *inputs: Array) -> Array:
    first, bias, second = weights
    out = jax.nn.swish(jax.numpy.concatenate(inputs, axis=1) @ first + bias) @ second
    return (out - out.mean(axis=1, keepdims=True)) * jax.lax.rsqrt(out.var(axis=1, keepdims=True) + 1e-5)


def graph_layer(senders: int, receivers: int, edges: int) -> dict[str, Any]:
    return {
        "from": random.integers(senders, size=edges, dtype=np.int32),
        "to": random.integers(receivers, size=edges, dtype=np.int32),
        "geometry": normal(edges, 4),
        "edge": perceptron_weights(2 * WIDTH + 4),
        "node": perceptron_weights(2 * WIDTH),
    }


def pass_messages(layer: dict[str, Any], senders: Array, receivers: Array) -> Array:
    messages = perceptron(layer["edge"], senders[layer["from"]], receivers[layer["to"]], layer["geometry"])
    received = jax.ops.segment_sum(messages, layer["to"], num_segments=len(receivers))
    return receivers + perceptron(layer["node"], receivers, received)


def forecast() -> tuple[Callable[..., Array], Any]:
    """A weather model's shape with random weights: encode a grid onto a mesh, pass messages there, and decode."""

    def compute(state: Array, mesh: Array, model: dict[str, Any]) -> Array:
        grid = perceptron(model["embed"], state)
        mesh = pass_messages(model["encode"], grid, mesh)
        for layer in model["process"]:
            mesh = pass_messages(layer, mesh, mesh)
        return state + perceptron(model["predict"], pass_messages(model["decode"], mesh, grid))

    model = {
        "embed": perceptron_weights(FEATURES),
        "encode": graph_layer(GRID_NODES, MESH_NODES, 450),
        "process": [graph_layer(MESH_NODES, MESH_NODES, 300) for _ in range(STEPS)],
        "decode": graph_layer(MESH_NODES, GRID_NODES, 3 * GRID_NODES),
        "predict": perceptron_weights(WIDTH, FEATURES),
    }
    return compute, (normal(GRID_NODES, FEATURES), normal(MESH_NODES, WIDTH), model)


def main(case: str) -> None:
    compute, arguments = {"products": products, "forecast": forecast}[case]()
    want, got = (
        np.asarray(jax.jit(compute)(*jax.device_put(arguments, jax.devices(platform)[0])))
        for platform in ("cpu", "rocm")
    )
    print("relative error", np.abs(got - want).max() / np.abs(want).max())


if __name__ == "__main__":
    main(sys.argv[1])
