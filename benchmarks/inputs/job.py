"""Write a simulated data-parallel job as one PyTorch profiler trace per rank."""

import json
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path
from random import Random

from . import simulation
from .host import Call, MemoryChange, Range, Step, Work

_BASE_NS = 7_889_238 * 224 * 10**9
_START_NS = 5_250_000 * 10**9
_GPUS_PER_HOST = 8
_CATEGORIES = {"kernel": "kernel", "copy": "gpu_memcpy", "wait": "cuda_sync", "sync": "cuda_sync"}


def write(folder: Path, ranks: int, size: int) -> None:
    """Write rank0.json and so on, each of about `size` bytes and all with the same steps."""
    folder.mkdir()
    writers = [TraceWriter(folder / f"rank{rank}.json", rank, ranks) for rank in range(ranks)]
    for steps in simulation.simulate(Random(0), ranks):
        for writer, step in zip(writers, steps, strict=True):
            writer.add(step)
        if writers[0].path.stat().st_size >= size:
            break
    for writer in writers:
        writer.finish()


class TraceWriter:
    """Writes one rank's steps in the layout of PyTorch's profiler."""

    def __init__(self, path: Path, rank: int, ranks: int) -> None:
        self.path = path
        self._ranks = ranks
        self._pid = 4100 + rank
        self._device = rank % _GPUS_PER_HOST
        self._external_id = 0
        self._streams: set[int] = set()
        job = json.dumps({"backend": "nccl", "rank": rank, "world_size": ranks})
        distributed = f'  "distributedInfo": {job},\n' if ranks > 1 else ""
        self._append(
            f'{{\n  "schemaVersion": 1,\n{distributed}  "displayTimeUnit": "ms",\n'
            f'  "baseTimeNanoseconds": {_BASE_NS},\n  "traceEvents": [\n'
        )

    def add(self, step: Step) -> None:
        self._append("".join(self._events(step)))

    def finish(self) -> None:
        rows = [
            ("process_name", self._pid, 0, {"name": "python"}),
            ("process_labels", self._pid, 0, {"labels": "CPU"}),
            ("process_name", self._device, 0, {"name": "python"}),
            ("process_labels", self._device, 0, {"labels": f"GPU {self._device}"}),
        ]
        for stream in sorted(self._streams):
            rows.append(("thread_name", self._device, stream, {"name": f"stream {stream} "}))
        metadata = ",\n".join(
            "  " + json.dumps({"name": name, "ph": "M", "ts": _START_NS // 1000, "pid": pid, "tid": tid, "args": args})
            for name, pid, tid, args in rows
        )
        self._append(f'{metadata}\n  ],\n  "traceName": "{self.path.name}"\n}}\n')

    def _events(self, step: Step) -> Iterator[str]:
        ops: list[tuple[Range, int]] = []
        for span in step.ranges:
            self._external_id += 1
            args = f'"External id": {self._external_id}'
            if span.kind == "op":
                ops.append((span, self._external_id))
                args += f", {_inputs(span)}"
            yield _slice("cpu_op" if span.kind == "op" else "user_annotation", span, self._pid, self._pid, args)
        yield from map(self._memory, step.memory)
        for call in step.calls:
            work, args = call.work, f'"correlation": {call.correlation}'
            op, external_id = ops[bisect(ops, call.start, key=lambda entry: entry[0].start) - 1]
            if op.start <= call.start < op.end:
                args = f'"External id": {external_id}, {args}'
            yield _slice("cuda_runtime", call, self._pid, self._pid, args)
            if work:
                self._streams.add(work.stream)
                args += f', "device": {self._device}, "context": 1, "stream": {work.stream}, {self._details(work)}'
                yield _flow("s", call.correlation, self._pid, self._pid, call.start)
                yield _slice(_CATEGORIES[work.kind], work, self._device, work.stream, args)
                yield _flow("f", call.correlation, self._device, work.stream, work.start)

    def _memory(self, change: MemoryChange) -> str:
        return (
            f'  {{\n    "ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]",\n'
            f'    "pid": {self._pid}, "tid": {self._pid},\n    "ts": {_microseconds(_START_NS + change.time)},\n'
            f'    "args": {{\n      "Total Reserved": {2**32}, "Total Allocated": {change.total}, '
            f'"Bytes": {change.size}, "Addr": {change.address}, "Device Id": {self._device}, "Device Type": 1\n'
            "    }\n  },\n"
        )

    def _details(self, work: Work) -> str:
        if work.waits_for:
            stream, record = work.waits_for
            return (
                f'"cuda_sync_kind": "{work.name}", "wait_on_stream": {stream}, '
                f'"wait_on_cuda_event_record_corr_id": {record}, "wait_on_cuda_event_id": {stream}'
            )
        if work.kind == "sync":
            return f'"cuda_sync_kind": "{work.name}"'
        if work.kind == "copy":
            size = work.size
            return f'"bytes": {size}, "memory bandwidth (GB/s)": {size / (work.end - work.start):.4f}'
        details = '"registers per thread": 96, "shared memory": 0, "grid": [132, 1, 1], "block": [256, 1, 1]'
        if work.name == simulation.ALL_REDUCE:
            elements = simulation.WIDTH**2
            details += (
                f', "Collective name": "allreduce", "In msg nelems": {elements}, "Out msg nelems": {elements}, '
                f'"Group size": {self._ranks}, "dtype": "BFloat16", "Process Group Name": "0"'
            )
        return details

    def _append(self, text: str) -> None:
        # Reopened each time because a job can have more ranks than a process may have open files.
        with self.path.open("ab") as file:
            file.write(text.encode())


def _inputs(op: Range) -> str:
    kinds = ["ScalarList" if value.startswith("[") else "Scalar" if value else "" for value in op.arguments]
    inputs = {
        "Concrete Inputs": [""] * len(op.dims) + list(op.arguments),
        "Input type": [op.dtype] * len(op.dims) + kinds,
        "Input Dims": [*op.dims, *[()] * len(kinds)],
    }
    return json.dumps(inputs)[1:-1]


def _slice(category: str, span: Range | Call | Work, pid: int, tid: int, args: str) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{span.name}", "pid": {pid}, "tid": {tid},\n'
        f'    "ts": {_microseconds(_START_NS + span.start)}, "dur": {_microseconds(span.end - span.start)},\n'
        f'    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def _flow(phase: str, correlation: int, pid: int, tid: int, time: int) -> str:
    binding = ', "bp": "e"' if phase == "f" else ""
    return (
        f'  {{\n    "ph": "{phase}", "id": {correlation}, "pid": {pid}, "tid": {tid}, '
        f'"ts": {_microseconds(_START_NS + time)},\n    "cat": "ac2g", "name": "ac2g"{binding}\n  }},\n'
    )


def _microseconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"
