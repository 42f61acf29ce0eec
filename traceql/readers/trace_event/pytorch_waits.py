"""Which device work a stream or the host waited for: from `cuda_sync` records, or else from the calls alone."""

import numpy as np
import pyarrow as pa

from traceql.model.columns import Ints, Mask, distinct, ints, whole
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind
from traceql.model.spool import keep
from traceql.readers.trace_event.flows import edges
from traceql.readers.trace_event.gpu_calls import calls_with
from traceql.readers.trace_event.matching import earliest, latest, pick
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import NONE


def stated(numbers: Ints) -> Ints:
    """Kineto writes "none" as -1, or as that in 32 bits without a sign."""
    return np.where((numbers < 0) | (numbers == 0xFFFFFFFF), NONE, numbers)


class _Queues:
    """The work of each stream of each device, by the time of its launch."""

    def __init__(self, trace: Trace, recording: Recording) -> None:
        self.trace = trace
        self.device, self.stream, self.launch = (keep(ints(recording[key])) for key in ("device", "stream", "launch"))
        work = trace.of_kind(*DEVICE_WORK)
        work = work[(trace.clock[work] != NONE) & (self.stream[work] >= 0)]
        self.work = work[np.argsort(trace.clock[work], kind="stable")]
        self.queue, examples = distinct(self.device[self.work], self.stream[self.work])
        self.examples = self.work[examples]
        launch = self.launch[self.work]
        self.launched = trace.clock[np.where(launch >= 0, launch, self.work)]

    def find(self, devices: Ints, streams: Ints) -> Ints:
        """The queue with that stream, on that device if there are several; else -1."""
        own = self.stream[self.examples], self.device[self.examples]
        found = latest(*own, streams, devices)
        return np.where(found >= 0, found, earliest(*own, streams, devices))

    def last_before(self, queues: Ints, calls: Ints) -> Ints:
        times = pick(self.trace.clock, calls, NONE)
        return pick(self.work, latest(self.queue, self.launched, np.where(calls >= 0, queues, -1), times))

    def first_after(self, queues: Ints, calls: Ints) -> Ints:
        return pick(self.work, earliest(self.queue, self.launched, queues, self.trace.clock[calls]))

    def last_of_each_stream(self, devices: Ints, calls: Ints) -> tuple[Ints, Ints]:
        which, queues = np.nonzero(devices[:, None] == self.device[self.examples])
        return self.last_before(queues, calls[which]), calls[which]

    def last_of_thread(self, calls: Ints) -> Ints:
        """The work that each call's thread launched last before it."""
        lanes = pick(self.trace.lane, self.launch[self.work])
        return pick(self.work, latest(lanes, self.launched, self.trace.lane[calls], self.trace.clock[calls]))

    def done_by_end(self, src: Ints, calls: Ints) -> Mask:
        return (src >= 0) & (self.trace.end(src) <= self.trace.end(calls))


def waits(trace: Trace, recording: Recording) -> pa.Table:
    if not len(trace.of_kind(*DEVICE_WORK)):
        return edges("sync", trace.rows[:0], trace.rows[:0])
    queues = _Queues(trace, recording)
    blocking = whole(recording["blocking"]).fill_null(False).to_numpy(zero_copy_only=False)
    records = trace.of_kind(Kind.SYNC)
    calls = calls_with(trace, "correlation", trace.integers(records, "correlation"), trace.clock[records])
    unrecorded = blocking.copy()
    unrecorded[calls[calls >= 0]] = False
    return pa.concat_tables([*_recorded(trace, queues, records, calls, blocking), _inferred(trace, queues, unrecorded)])


def _recorded(trace: Trace, queues: _Queues, records: Ints, calls: Ints, blocking: Mask) -> list[pa.Table]:
    kinds = trace.labels(records, "cuda_sync_kind")
    kinds = kinds.where(kinds.codes >= 0, trace.name[records])
    devices = queues.device[records]
    own = queues.find(devices, queues.stream[records])
    awaited = queues.find(devices, stated(trace.integers(records, "wait_on_stream")))
    marks = stated(trace.integers(records, "wait_on_cuda_event_record_corr_id"))
    marked = queues.last_before(awaited, calls_with(trace, "correlation", marks, trace.clock[records]))

    waiting = queues.first_after(own, np.where(calls >= 0, calls, records))
    signals = kinds.matching("^Stream Wait Event$") & (waiting >= 0)
    numbers = stated(trace.integers(records, "wait_on_cuda_event_id"))

    event, stream, context = (
        kinds.matching(f"^{kind} Sync$") & (calls >= 0) for kind in ("Event", "Stream", "Context")
    )
    everything, context_calls = queues.last_of_each_stream(devices[context], calls[context])
    src = np.concatenate((marked[event], queues.last_before(own[stream], calls[stream]), everything))
    dst = np.concatenate((calls[event], calls[stream], context_calls))
    # cudaEventQuery leaves a record too, whether or not the work was done.
    waited = (src >= 0) & (blocking[dst] | queues.done_by_end(src, dst))
    return [
        edges("signal", marked[signals], waiting[signals], signal=numbers[signals]),
        edges("sync", src[waited], dst[waited]),
    ]


def _inferred(trace: Trace, queues: _Queues, blocking: Mask) -> pa.Table:
    """A bare call names no stream or device: take those of its thread's last launch, if the times bear that out."""
    stream_calls = np.flatnonzero(blocking & trace.name.matching("StreamSynchronize"))
    device_calls = np.flatnonzero(blocking & trace.name.matching("(Device|Ctx|Thread)Synchronize"))
    devices = np.unique(queues.device[queues.examples])
    device = pick(queues.device, queues.last_of_thread(device_calls), devices[0] if len(devices) == 1 else -2)
    everything, device_calls = queues.last_of_each_stream(device, device_calls)
    src = np.concatenate((queues.last_of_thread(stream_calls), everything))
    dst = np.concatenate((stream_calls, device_calls))
    waited = queues.done_by_end(src, dst)

    copies = trace.of_kind(Kind.COPY)
    copies = copies[(queues.launch[copies] >= 0) & blocking[queues.launch[copies]]]
    return edges("sync", np.append(src[waited], copies), np.append(dst[waited], queues.launch[copies]), inferred=True)
