"""Simulate data-parallel training, rank beside rank, for the generators of GPU timelines. Times are nanoseconds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Literal

COMPUTE_STREAM = 7
NCCL_STREAM = 20
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
TOKENS = 4096
WIDTH = 2048
BATCH_BYTES = 2 * TOKENS * WIDTH

_LAYERS = 12
_LATENESS = 6_000_000
_ACTIVATION = ((TOKENS, WIDTH),)
_PRODUCT = ((TOKENS, WIDTH), (WIDTH, WIDTH))
_WEIGHT = ((WIDTH, WIDTH),)

Dims = tuple[tuple[int, int], ...]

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


@dataclass
class Range:
    """An operator or a label on the host."""

    kind: Literal["op", "label"]
    name: str
    start: int
    end: int
    dims: Dims = ()


@dataclass
class Work:
    """What a host call caused on a stream. A wait names the stream and the call that recorded its event."""

    kind: Literal["kernel", "copy", "wait", "sync"]
    name: str
    stream: int
    start: int
    end: int
    waits_for: tuple[int, int] | None = None


@dataclass
class Call:
    """A call of the CUDA runtime."""

    name: str
    start: int
    end: int
    correlation: int
    work: Work | None = None


@dataclass
class Step:
    ranges: list[Range] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)


def straggler(ranks: int) -> int:
    """The rank whose batch arrives late in every step."""
    return 2 * ranks // 3


def simulate(random: Random, ranks: int) -> Iterator[list[Step]]:
    """Yield each rank's part of one step after another, without end."""
    workers = [_Rank(random) for _ in range(ranks)]
    number = 0
    while True:
        for rank, worker in enumerate(workers):
            worker.forward(_LATENESS if rank == straggler(ranks) else 0)
        for _ in range(_LAYERS):
            kernels = [worker.backward_layer() for worker in workers]
            end = max(kernel.start for kernel in kernels) + random.randint(250_000, 300_000)
            for worker, kernel in zip(workers, kernels, strict=True):
                kernel.end = worker.free[NCCL_STREAM] = end + random.randrange(3000)
        yield [worker.finish(number) for worker in workers]
        number += 1


class _Rank:
    def __init__(self, random: Random) -> None:
        self.free = {COMPUTE_STREAM: 0, NCCL_STREAM: 0}
        self._random = random
        self._now = self._step_start = self._phase_start = 1_000_000
        self._correlation = 0
        self._step = Step()

    def forward(self, lateness: int) -> None:
        self._step, self._step_start, self._phase_start = Step(), self._now, self._spend(5000)
        self._spend(300_000 + lateness)
        self._end_phase("load_batch")
        copy = self._launch("aten::copy_", _ACTIVATION, "Memcpy HtoD (Pinned -> Device)", 400_000, "cudaMemcpyAsync")
        copy.kind = "copy"
        for op in _FORWARD * _LAYERS:
            self._launch(*op)
        self._end_phase("forward")

    def backward_layer(self) -> Work:
        """Returns the all-reduce of the layer's gradient, whose end depends on the other ranks."""
        for op in _BACKWARD:
            self._launch(*op)
        self._wait(NCCL_STREAM, COMPUTE_STREAM)
        return self._launch("record_param_comms", _WEIGHT, ALL_REDUCE, 0, "cudaLaunchKernelExC", NCCL_STREAM)

    def finish(self, number: int) -> Step:
        self._wait(COMPUTE_STREAM, NCCL_STREAM)
        self._end_phase("backward")
        for _ in range(_LAYERS):
            self._launch(*_UPDATE)
        self._end_phase("optimizer")
        call = self._call("cudaStreamSynchronize")
        self._now = call.end = max(call.end, self.free[COMPUTE_STREAM] + 2000)
        call.work = Work("sync", "Stream Sync", COMPUTE_STREAM, call.start + 500, call.end - 500)
        self._step.ranges.append(Range("label", f"ProfilerStep#{number}", self._step_start, self._spend(5000)))
        self._spend(10_000)
        return self._step

    def _launch(
        self, op: str, dims: Dims, name: str, duration: int, api: str = "cudaLaunchKernel", stream: int = COMPUTE_STREAM
    ) -> Work:
        op_start = self._spend(4000)
        call = self._call(api)
        self._step.ranges.append(Range("op", op, op_start, self._spend(3000), dims))
        start = max(call.end, self.free[stream]) + self._vary(1500)
        call.work = Work("kernel", name, stream, start, start + self._vary(duration))
        self.free[stream] = call.work.end
        return call.work

    def _wait(self, stream: int, other: int) -> None:
        record = self._call("cudaEventRecord")
        call = self._call("cudaStreamWaitEvent")
        call.work = Work("wait", "Stream Wait Event", stream, call.start, call.end, (other, record.correlation))
        self.free[stream] = max(self.free[stream], self.free[other])

    def _call(self, name: str) -> Call:
        self._correlation += 1
        self._step.calls.append(Call(name, self._spend(6000), self._spend(5000), self._correlation))
        return self._step.calls[-1]

    def _end_phase(self, name: str) -> None:
        self._step.ranges.append(Range("label", name, self._phase_start, self._spend(2000)))
        self._phase_start = self._spend(2000)

    def _spend(self, typical: int) -> int:
        self._now += self._vary(typical)
        return self._now

    def _vary(self, typical: int) -> int:
        return int(typical * (0.92 + 0.16 * self._random.random()))
