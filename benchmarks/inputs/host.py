"""Simulate a host thread that feeds the streams of one GPU. Times are nanoseconds."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Literal

COMPUTE_STREAM = 7
_COPY_BYTES_PER_NS = 40

Dims = tuple[tuple[int, ...], ...]


@dataclass
class Range:
    """An operator or a label on the host. `arguments` are the values of the inputs that follow the tensors."""

    kind: Literal["op", "label"]
    name: str
    start: int
    end: int
    dims: Dims = ()
    dtype: str = ""
    arguments: tuple[str, ...] = ()


@dataclass
class Work:
    """What a host call caused on a stream. A wait names the stream and the call that recorded its event."""

    kind: Literal["kernel", "copy", "wait", "sync"]
    name: str
    stream: int
    start: int
    end: int
    waits_for: tuple[int, int] | None = None
    size: int = 0


@dataclass
class Call:
    """A call of the CUDA runtime."""

    name: str
    start: int
    end: int
    correlation: int
    work: Work | None = None


@dataclass
class MemoryChange:
    """An allocation on the device or, with a negative size, its release."""

    time: int
    address: int
    size: int
    total: int


@dataclass
class Step:
    ranges: list[Range] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    memory: list[MemoryChange] = field(default_factory=list)


class Host:
    """`free` holds the time at which each stream will have finished all that it was given."""

    def __init__(self, random: Random, dtype: str = "c10::BFloat16") -> None:
        self.free: dict[int, int] = defaultdict(int)
        self.dtype = dtype
        self._random = random
        self._now = self._step_start = self._phase_start = 1_000_000
        self._correlation = 0
        self._step = Step()
        self._blocks: list[MemoryChange] = []

    def begin_step(self) -> None:
        self._step, self._step_start, self._phase_start = Step(), self._now, self.spend(5000)

    def end_phase(self, name: str) -> None:
        """Label everything since the step began or the last phase ended."""
        self._step.ranges.append(Range("label", name, self._phase_start, self.spend(2000)))
        self._phase_start = self.spend(2000)

    def end_step(self, number: int) -> Step:
        self._step.ranges.append(Range("label", f"ProfilerStep#{number}", self._step_start, self.spend(5000)))
        self.spend(10_000)
        return self._step

    def launch(
        self,
        op: str,
        dims: Dims,
        kernel: str,
        duration: int,
        output_size: int = 0,
        arguments: tuple[str, ...] = (),
        *,
        stream: int = COMPUTE_STREAM,
    ) -> Work:
        """Run an operator that launches one kernel."""
        with self._op(op, dims, arguments):
            self._allocate(output_size)
            return self._enqueue("cudaLaunchKernel", Work("kernel", kernel, stream, 0, duration))

    def upload(self, shape: tuple[int, ...], size: int, stream: int) -> None:
        with self._op("aten::copy_", (shape, shape)):
            copy = Work("copy", "Memcpy HtoD (Pinned -> Device)", stream, 0, size // _COPY_BYTES_PER_NS, size=size)
            self._enqueue("cudaMemcpyAsync", copy)

    def read_scalar(self) -> None:
        """What `Tensor.item()` does."""
        with self._op("aten::item", ((),)), self._op("aten::_local_scalar_dense", ((),)):
            copy = Work("copy", "Memcpy DtoH (Device -> Pinned)", COMPUTE_STREAM, 0, 2000, size=4)
            self._enqueue("cudaMemcpyAsync", copy)
            self.synchronize()

    def wait(self, stream: int, other: int) -> None:
        record = self._call("cudaEventRecord")
        call = self._call("cudaStreamWaitEvent")
        call.work = Work("wait", "Stream Wait Event", stream, call.start, call.end, (other, record.correlation))
        self.free[stream] = max(self.free[stream], self.free[other])

    def synchronize(self) -> None:
        call = self._call("cudaStreamSynchronize")
        self._now = call.end = max(call.end, self.free[COMPUTE_STREAM] + 2000)
        call.work = Work("sync", "Stream Sync", COMPUTE_STREAM, call.start + 500, call.end - 500)

    def release_outputs(self) -> None:
        while self._blocks:
            block = self._blocks.pop()
            self._step.memory.append(
                MemoryChange(self.spend(1000), block.address, -block.size, block.total - block.size)
            )

    def spend(self, typical: int) -> int:
        self._now += self._vary(typical)
        return self._now

    @contextmanager
    def _op(self, name: str, dims: Dims, arguments: tuple[str, ...] = ()) -> Iterator[None]:
        op = Range("op", name, self.spend(4000), 0, dims, self.dtype, arguments)
        self._step.ranges.append(op)
        yield
        op.end = self.spend(3000)

    def _allocate(self, size: int) -> None:
        if size:
            held = self._blocks[-1].total if self._blocks else 0
            self._blocks.append(MemoryChange(self.spend(1000), 0x7F4000000000 + held, size, held + size))
            self._step.memory.append(self._blocks[-1])

    def _enqueue(self, api: str, work: Work) -> Work:
        """Move `work`, which is timed from zero, to when its stream can run it."""
        call = self._call(api)
        work.start = max(call.end, self.free[work.stream]) + self._vary(1500)
        work.end = self.free[work.stream] = work.start + self._vary(work.end)
        call.work = work
        return work

    def _call(self, name: str) -> Call:
        self._correlation += 1
        self._step.calls.append(Call(name, self.spend(6000), self.spend(5000), self._correlation))
        return self._step.calls[-1]

    def _vary(self, typical: int) -> int:
        return int(typical * (0.92 + 0.16 * self._random.random()))
