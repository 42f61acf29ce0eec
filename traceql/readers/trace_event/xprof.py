"""xprof, the profiler of TensorFlow 2 and JAX. It has no categories, so names and rows tell what an event is."""

import numpy as np

from traceql.model.columns import Column, links
from traceql.model.schema import DEVICE_WORK, Feature, Kind
from traceql.model.spool import keep
from traceql.readers.trace_event import gpu_calls
from traceql.readers.trace_event.containment import outermost
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import NONE

_MOST_EXPORTED = 1_000_000
_JITTED = r"^PjitFunction\("
_COMPILING = r"^(backend_compile\w*|PJRT_Client_Compile|XlaCompile\w*|lower_\w+_computation|trace_to_jaxpr\w*)$"
_HOST_KINDS = {
    r"^\$": Kind.FRAME,
    _COMPILING: Kind.COMPILE,
    r"^(cu|cuda|hip)[A-Z]\w+$": Kind.CALL,
    _JITTED + r"|^[^\s:]+:_?[A-Z]\w*$": Kind.OP,  # TensorFlow's are node:OpType
}


def recognises(trace: Trace) -> bool:
    return bool(trace.lanes.processes.matching(r"(^|\s)/(host:CPU|device:[A-Z]+:\d+)").any())


def interpret(trace: Trace) -> None:
    name = trace.name
    trace.on_host = ~trace.lanes.processes.matching(r"/device:[A-Z]+:\d+")[trace.lane]
    # An instant is written as a slice of a picosecond.
    trace.spans &= ~trace.on_host | (trace.dur != 0)
    trace.dur = keep(np.where(trace.spans, trace.dur, NONE))

    host = name.choose(_HOST_KINDS, Kind.SLICE)
    host[trace.having("hlo_op")] = Kind.OP
    host[trace.having("correlation_id")] = Kind.CALL
    host[trace.having("step_num")] = Kind.STEP
    trace.kind = np.where(trace.spans, np.where(trace.on_host, host, _device_kinds(trace)), Kind.MARKER).astype(np.int8)
    # JAX records each call twice, and the calls inside it are only being traced.
    jitted = np.flatnonzero(name.matching(_JITTED) & (trace.kind == Kind.OP))
    trace.kind[jitted[~outermost(trace, jitted)]] = Kind.PHASE
    if len(jitted) or (trace.kind == Kind.COMPILE).any():
        trace.features.add(Feature.COMPILES)

    if trace.size == _MOST_EXPORTED:
        trace.document.report("warning", f"xprof exports only {_MOST_EXPORTED:,} events, so later ones may be missing")

    steps = trace.of_kind(Kind.STEP)
    trace.defer(["number"], lambda _: {"number": trace.column(steps, trace.integers(steps, "step_num"))})
    trace.defer(["launch"], lambda _: {"launch": links(gpu_calls.launches(trace, "correlation_id"))})
    trace.defer(["blocking"], lambda recording: {"blocking": gpu_calls.blocking(trace, recording)})
    trace.defer(["device", "stream"], lambda _: _places(trace))
    trace.defer(["bytes", "direction"], lambda _: _copies(trace))


def _device_kinds(trace: Trace) -> np.ndarray:
    """Rows such as "XLA Ops" and "Steps" repeat the streams. A TPU has no streams, so there "XLA Ops" is the work."""
    streams = trace.lanes.threads.matching(r"^Stream #\d+")
    devices = trace.lanes.processes.codes
    real = streams | (trace.lanes.threads.matching("^XLA Ops$") & ~np.isin(devices, devices[streams]))
    return np.where(real[trace.lane], trace.name.choose({"^Mem(cpy|set)": Kind.COPY}, Kind.KERNEL), Kind.MIRROR)


def _places(trace: Trace) -> dict[str, Column]:
    events, work = np.flatnonzero(~trace.on_host), trace.of_kind(*DEVICE_WORK)
    device = trace.lanes.processes.extract(r"/device:[A-Z]+:(?P<number>\d+)").integers()
    stream = trace.lanes.threads.extract(r"^Stream #(?P<number>\d+)").integers()
    return {
        "device": trace.column(events, device[trace.lane[events]]),
        "stream": trace.column(work, stream[trace.lane[work]]),
    }


def _copies(trace: Trace) -> dict[str, Column]:
    copies = trace.of_kind(Kind.COPY)
    details = trace.labels(copies, "memcpy_details", "memset_details")
    return {
        "bytes": trace.column(copies, details.extract(r"\b(?:size|num_bytes):(?P<bytes>\d+)").integers()),
        "direction": trace.text_column(copies, gpu_calls.directions(trace.name[copies])),
    }
