"""PyTorch's profiler (Kineto) from 2021 on, and its older one."""

import numpy as np
import pyarrow as pa

from traceql.model.columns import Column, Mask, links, nullable
from traceql.model.schema import DEVICE_WORK, Feature, Kind, Status
from traceql.model.spool import keep
from traceql.readers.trace_event import gpu_calls, pytorch_shapes, pytorch_waits, torch_compile
from traceql.readers.trace_event.flows import arrows
from traceql.readers.trace_event.shapes import WORK
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import NONE, optional

_KINDS = {
    "^(cpu_op|Operator)$": Kind.OP,
    "^user_annotation$": Kind.ANNOTATION,
    r"^(\w+_runtime|\w+_driver|Runtime)$": Kind.CALL,
    "^(kernel|Kernel|mtia_ccp_events)$": Kind.KERNEL,
    "^(gpu_memcpy|gpu_memset|Memcpy|Memset)$": Kind.COPY,
    "^gpu_user_annotation$": Kind.MIRROR,
    "^cuda_sync$": Kind.SYNC,
    "^python_function$": Kind.FRAME,
}
_OWN_CATEGORIES = (
    r"^(cpu_op|Operator|user_annotation|python_function|cpu_instant_event|(cuda|mtia|xpu|privateuse1)_\w+"
    "|gpu_(memcpy|memset|user_annotation))$"
)
_LAUNCH_FLOWS = "^(ac2g|async|async_cpu_to_gpu|cpu_to_cuda)$"  # they repeat what `launch` says
_STEP = r"^ProfilerStep#(?P<number>\d+)$"
# Until 2022 a label had the category of an operator. These are the names that operators have.
_OPERATOR = r"::|Backward\d*$|^(record_param_comms|CopySlices)$"


def recognises(trace: Trace) -> bool:
    if trace.cat.matching(_OWN_CATEGORIES).any() or _in_old_process(trace, "CPU").any():
        return True
    work = np.flatnonzero(trace.cat.matching("^([kK]ernel|Runtime)$"))[:100]
    return bool(trace.records.having(trace.rows[work], "correlation").any())


def _in_old_process(trace: Trace, side: str) -> Mask:
    """The older profiler has two processes, which it names in place of numbering them."""
    return trace.records.pid.matching(f"^{side} functions$")[trace.rows]


def interpret(trace: Trace) -> None:
    _classify(trace)
    torch_compile.interpret(trace)
    if (trace.kind == Kind.SYNC).any():
        trace.features.add(Feature.WAITS)
    if (old := _in_old_process(trace, "CUDA")).any():
        trace.defer(["launch"], lambda _: _old_launches(trace, old))
    trace.defer(["launch"], lambda _: {"launch": links(gpu_calls.launches(trace, "correlation"))})
    trace.defer(["number"], lambda _: _step_numbers(trace))
    trace.defer(["device", "stream"], lambda _: _places(trace))
    trace.defer(["bytes", "direction"], lambda _: _copies(trace))
    trace.defer(["blocking"], lambda recording: {"blocking": gpu_calls.blocking(trace, recording)})
    trace.defer(["allocations"], lambda _: {"allocations": _allocations(trace)})
    trace.defer(["tensors"], lambda _: {"tensors": pytorch_shapes.tensors(trace)})
    trace.defer(WORK, lambda _: pytorch_shapes.work(trace))
    trace.edges.append(lambda recording: pytorch_waits.waits(trace, recording))
    trace.repeated_flows = _LAUNCH_FLOWS


def _classify(trace: Trace) -> None:
    name, cat = trace.name, trace.cat
    kind = np.where(trace.spans, cat.choose(_KINDS, trace.kind), trace.kind)
    old_host, old_device = _in_old_process(trace, "CPU"), _in_old_process(trace, "CUDA")
    kind[old_host & trace.spans] = Kind.OP
    kind[old_device & trace.spans] = Kind.KERNEL
    if (old := old_host | cat.matching("^Operator$")).any():
        kind[old & trace.spans & ~name.matching(_OPERATOR)] = Kind.ANNOTATION
    if (mtia := cat.matching("^mtia_ccp_events$")).any():
        kind[mtia] = name[mtia].choose({"^dma": Kind.COPY, "^event_(record|wait)": Kind.SYNC}, Kind.KERNEL)
    kind[((kind == Kind.OP) | (kind == Kind.ANNOTATION)) & name.matching(_STEP)] = Kind.STEP
    instants = np.flatnonzero(~trace.spans)
    kind[instants] = name[instants].choose(
        {r"^\[memory\]$": Kind.MEMORY, r"^\[OutOfMemory\]$": Kind.MESSAGE}, Kind.MARKER
    )
    trace.status[kind == Kind.MESSAGE] = Status.ERROR
    trace.kind = kind
    trace.on_host[trace.of_kind(*DEVICE_WORK, Kind.MIRROR, Kind.SYNC)] = False
    trace.on_host[cat.matching("^cuda_profiler_range$")] = False


def _step_numbers(trace: Trace) -> dict[str, Column]:
    steps = trace.of_kind(Kind.STEP)
    return {"number": trace.column(steps, trace.name[steps].extract(_STEP).integers())}


def _old_launches(trace: Trace, on_device: Mask) -> dict[str, Column]:
    src, dst = arrows(trace, trace.records_of("sf"))
    return {"launch": trace.column(dst[on_device[dst]], src[on_device[dst]])}


def _places(trace: Trace) -> dict[str, Column]:
    """On a device's rows the pid is the device and the tid the stream, where `args` do not say."""
    events = np.flatnonzero(~trace.on_host)
    pid, tid = trace.records.pid[trace.rows[events]], trace.records.tid[trace.rows[events]]
    row = tid.extract(r"^(?:stream )?(?P<number>\d+)$").integers()
    old = _in_old_process(trace, "CUDA")[events]  # there the tid is the device
    device, stream = trace.integers(events, "device"), trace.integers(events, "stream")
    device = np.where(device == NONE, np.where(old, row, pid.integers()), device)
    # MTIA's rows are not its streams.
    stream = np.where((stream == NONE) & ~old & ~trace.cat[events].matching("^mtia|profiler_range"), row, stream)
    return {
        "device": trace.column(events, pytorch_waits.stated(device)),
        "stream": trace.column(events, pytorch_waits.stated(stream)),
    }


def _copies(trace: Trace) -> dict[str, Column]:
    copies = trace.of_kind(Kind.COPY)
    stated = trace.labels(copies, "direction")
    direction = gpu_calls.directions(stated.where(stated.codes >= 0, trace.name[copies]))
    return {
        "bytes": trace.column(copies, trace.integers(copies, "bytes", "size")),
        "direction": trace.text_column(copies, direction),
    }


def _allocations(trace: Trace) -> pa.Table:
    events = trace.of_kind(Kind.MEMORY)
    size, address, device, device_type, in_use = (
        trace.integers(events, key) for key in ("Bytes", "Addr", "Device Id", "Device Type", "Total Allocated")
    )
    table = {
        "event": links(events),
        "bytes": size,
        "address": nullable(address.view(np.uint64), address != NONE),
        "device": nullable(device, (device_type != 0) & (device >= 0)),
        "in_use": optional(in_use),
    }
    return keep(pa.table(table)).filter((size != NONE) & (size != 0))
