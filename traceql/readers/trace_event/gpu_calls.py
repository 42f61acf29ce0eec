"""What PyTorch's and xprof's traces share, because both get it from CUPTI or its likes."""

import numpy as np
import pyarrow as pa

from traceql.model.columns import Column, Ints, Mask, ints, nullable
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind
from traceql.model.spool import keep
from traceql.readers.trace_event.matching import nearest, pick
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import Labels

_DIRECTIONS = {
    "(?i)memset": "memset",
    "HtoD|H2D|HOST_TO_DEVICE": "HtoD",
    "DtoH|D2H|DEVICE_TO_HOST": "DtoH",
    "DtoD|D2D|DEVICE_TO_DEVICE": "DtoD",
    "HtoH|H2H": "HtoH",
    "PtoP|P2P": "PtoP",
}


def directions(descriptions: Labels) -> Labels:
    codes = descriptions.choose({pattern: index for index, pattern in enumerate(_DIRECTIONS)}, -1)
    return Labels(codes, pa.array(_DIRECTIONS.values()))


def calls_with(trace: Trace, key: str, correlations: Ints, times: Ints) -> Ints:
    """The call that has each correlation under `key`; else -1. Joined traces reuse them, hence the times."""
    calls = trace.of_kind(Kind.CALL)
    if key not in trace.correlations:
        trace.correlations[key] = trace.integers(calls, key)
    return pick(calls, nearest(trace.correlations[key], keep(trace.clock[calls]), correlations, times))


def launches(trace: Trace, key: str) -> Ints:
    work = trace.of_kind(*DEVICE_WORK)
    found = np.full(trace.size, -1, np.int32)
    found[work] = calls_with(trace, key, trace.integers(work, key), trace.clock[work])
    return found


def blocking(trace: Trace, recording: Recording) -> Column:
    name = trace.name
    waits: Mask = name.matching("Synchronize|^(cu|cuda|hip)Memcpy") & ~name.matching("Async")
    # In spite of its name, an asynchronous copy into pageable memory returns only when it is done.
    calls = ints(recording["launch"])[name.matching(r"^Memcpy DtoH \(Device -> Pageable")]
    waits[calls[calls >= 0]] = True
    return nullable(waits, trace.kind == Kind.CALL)
