"""Generate train_gpu, train_gpu_slower and train_gpu_healthy by simulation. Seeded, and needs no GPU.

Operators have PyTorch's names and argument lists. Kernel names and all durations are made up.
"""

import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.inputs.host import COMPUTE_STREAM, Host
from benchmarks.inputs.job import TraceWriter
from examples.record.saving import output_folder, save

COPY_STREAM = 13
IMAGES = (64, 32, 64, 64)
FEATURES = (64, 64, 32, 32)
HEADS = (64, 2, 1024, 32)
PIXELS = 64 * 32 * 32
ELEMENT_BYTES = {"float": 4, "c10::Half": 2, "c10::BFloat16": 2}
FLOPS_PER_NS = {"float": 40_000, "c10::Half": 100_000, "c10::BFloat16": 650_000}


def size(host: Host, shape: tuple[int, ...]) -> int:
    return ELEMENT_BYTES[host.dtype] * math.prod(shape)


def product(host: Host, m: int, k: int, n: int) -> None:
    kernel = f"gemm_{host.dtype.removeprefix('c10::').lower()}_align{8 if math.gcd(m, k, n) % 8 == 0 else 1}"
    duration = 4000 + 2 * m * k * n // FLOPS_PER_NS[host.dtype]
    host.launch("aten::mm", ((m, k), (k, n)), kernel, duration, size(host, (m, n)))


def product_backward(host: Host, m: int, k: int, n: int) -> None:
    product(host, m, n, k)
    product(host, k, m, n)


def pointwise(host: Host, name: str, shape: tuple[int, ...]) -> None:
    kernel = f"void elementwise_kernel<4, {name.strip('_')}_functor>(int)"
    output_size = 0 if name.endswith("_") else size(host, shape)
    host.launch(f"aten::{name}", (shape,), kernel, 2000 + size(host, shape) // 1200, output_size)


def update(host: Host, weights: list[tuple[int, ...]]) -> None:
    for shape in weights:
        pointwise(host, "add_", shape)
    host.release_outputs()
    host.end_phase("optimizer")


def faulty_step(host: Host, kernel_size: int) -> None:
    """A convolution, self-attention over its output pixels, and a linear layer."""
    filters = (64, 32, kernel_size, kernel_size)
    convolving = 2 * PIXELS * math.prod(filters) // FLOPS_PER_NS["float"]
    settings = ("", "[2, 2]", str([kernel_size // 2] * 2), "[1, 1]", "False", "[0, 0]", "1")
    attention = "aten::_scaled_dot_product_efficient_attention"
    features = size(host, FEATURES)
    host.spend(150_000)
    host.upload(IMAGES, size(host, IMAGES), COPY_STREAM)
    host.wait(COMPUTE_STREAM, COPY_STREAM)
    host.launch("aten::convolution", (IMAGES, filters), "conv2d_fprop_implicit_gemm", convolving, features, settings)
    pointwise(host, "relu", FEATURES)
    product(host, PIXELS, 64, 192)
    host.launch(attention, (HEADS,) * 3, "attention_forward_64x64", 450_000, features, ("", "True", "0.", "False", ""))
    pointwise(host, "mean", HEADS)
    product(host, 64, 64, 16)
    pointwise(host, "_log_softmax", (64, 16))
    host.end_phase("forward")
    pointwise(host, "_log_softmax_backward_data", (64, 16))
    product_backward(host, 64, 64, 16)
    host.launch(f"{attention}_backward", (HEADS,) * 4, "attention_backward_64x64", 1_200_000, 3 * features)
    product_backward(host, PIXELS, 64, 192)
    pointwise(host, "threshold_backward", FEATURES)
    dims, arguments = (FEATURES, IMAGES, filters), ("[0]", *settings[1:], "[False, True, False]")
    host.launch("aten::convolution_backward", dims, "conv2d_wgrad", convolving, size(host, filters), arguments)
    host.end_phase("backward")
    update(host, [filters, (64, 192), (64, 16)])
    host.dtype = "c10::Half"
    product(host, 1001, 1023, 1003)  # Planted: half precision, and no size is a multiple of 8.
    host.dtype = "float"
    host.read_scalar()  # Planted: the host waits for the device in every step.
    host.release_outputs()


def healthy_step(host: Host) -> None:
    """Two wide linear layers, with the host far ahead of the device."""
    rows, width = 16384, 8192
    for _ in range(2):
        product(host, rows, width, width)
        pointwise(host, "gelu", (rows, width))
    host.end_phase("forward")
    for _ in range(2):
        pointwise(host, "gelu_backward", (rows, width))
        product_backward(host, rows, width, width)
    host.end_phase("backward")
    update(host, [(width, width)] * 2)


def generate(path: Path, step: Callable[[Host], None], dtype: str, seed: int) -> None:
    host = Host(Random(seed), dtype)
    with tempfile.TemporaryDirectory() as folder:
        writer = TraceWriter(Path(folder, "trace.json"), rank=0, ranks=1)
        for number in range(3, 8):
            host.begin_step()
            step(host)
            writer.add(host.end_step(number))
        writer.finish()
        save(writer.path.read_text(), path)


if __name__ == "__main__":
    generate(output_folder() / "train_gpu.json.gz", partial(faulty_step, kernel_size=3), "float", seed=0)
    generate(output_folder() / "train_gpu_slower.json.gz", partial(faulty_step, kernel_size=9), "float", seed=1)
    generate(output_folder() / "train_gpu_healthy.json.gz", healthy_step, "c10::BFloat16", seed=2)
