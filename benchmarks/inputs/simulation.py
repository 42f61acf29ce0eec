"""Simulate data-parallel training, rank beside rank. Times are nanoseconds."""

import itertools
from collections.abc import Iterator
from random import Random

from .host import COMPUTE_STREAM, Host, Step, Work

NCCL_STREAM = 20
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
TOKENS = 4096
WIDTH = 2048

_LAYERS = 12
_LATENESS = 6_000_000
_ACTIVATION = ((TOKENS, WIDTH),)
_PRODUCT = ((TOKENS, WIDTH), (WIDTH, WIDTH))
_WEIGHT = ((WIDTH, WIDTH),)

# Operator, input shapes, kernel, the kernel's usual duration.
_FORWARD = (
    ("aten::native_layer_norm", _ACTIVATION, "void layer_norm_kernel<c10::BFloat16, float>(int, float)", 40_000),
    ("aten::mm", _PRODUCT, "gemm_bf16_128x256x64_tn", 190_000),
    ("aten::gelu", _ACTIVATION, "void elementwise_kernel<4, GeluFunctor>(int, GeluFunctor)", 30_000),
)
_BACKWARD = (
    ("aten::gelu_backward", _ACTIVATION, "void elementwise_kernel<4, GeluGradient>(int, GeluGradient)", 40_000),
    ("aten::mm", _PRODUCT, "gemm_bf16_128x256x64_nn", 200_000),
    ("aten::mm", ((WIDTH, TOKENS), (TOKENS, WIDTH)), "gemm_bf16_256x128x64_nt", 210_000),
)
_UPDATE = ("aten::add_", _WEIGHT, "void elementwise_kernel<4, AddFunctor>(int, AddFunctor)", 15_000)


def straggler(ranks: int) -> int:
    """The rank whose batch arrives late in every step."""
    return 2 * ranks // 3


def simulate(random: Random, ranks: int) -> Iterator[list[Step]]:
    """Yield each rank's part of one step after another, without end."""
    hosts = [Host(random) for _ in range(ranks)]
    for number in itertools.count():
        for rank, host in enumerate(hosts):
            _forward(host, _LATENESS if rank == straggler(ranks) else 0)
        for _ in range(_LAYERS):
            kernels = [_backward_layer(host) for host in hosts]
            end = max(kernel.start for kernel in kernels) + random.randint(250_000, 300_000)
            for host, kernel in zip(hosts, kernels, strict=True):
                kernel.end = host.free[NCCL_STREAM] = end + random.randrange(3000)
        yield [_update(host, number) for host in hosts]


def _forward(host: Host, lateness: int) -> None:
    host.begin_step()
    host.spend(300_000 + lateness)
    host.end_phase("load_batch")
    host.upload(_ACTIVATION[0], 2 * TOKENS * WIDTH, COMPUTE_STREAM)
    for op in _FORWARD * _LAYERS:
        host.launch(*op)
    host.end_phase("forward")


def _backward_layer(host: Host) -> Work:
    """Returns the all-reduce of the layer's gradient, whose end depends on the other ranks."""
    for op in _BACKWARD:
        host.launch(*op)
    host.wait(NCCL_STREAM, COMPUTE_STREAM)
    return host.launch("record_param_comms", _WEIGHT, ALL_REDUCE, 0, stream=NCCL_STREAM)


def _update(host: Host, number: int) -> Step:
    host.wait(COMPUTE_STREAM, NCCL_STREAM)
    host.end_phase("backward")
    for _ in range(_LAYERS):
        host.launch(*_UPDATE)
    host.end_phase("optimizer")
    host.synchronize()
    return host.end_step(number)
