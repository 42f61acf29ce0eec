"""What comes before what on a stream or a thread."""

import numpy as np

from traceql.model.columns import Column, Ints, Mask, ints, known, links
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind


def neighbours(recording: Recording) -> dict[str, Column]:
    on_stream = known(recording["stream"])
    place = np.where(on_stream, ints(recording["stream"]), ints(recording["thread"]))
    lanes = [
        ints(recording["kind"]),
        on_stream,
        ints(recording["device"]) * on_stream,
        place,
        ints(recording["process"]),
    ]
    earlier, later = _successive(recording, np.ones(recording.size, np.bool_), lanes)
    before, after = np.full((2, recording.size), -1, np.int32)
    before[later], after[earlier] = earlier, later
    return {"prev": links(before), "next": links(after)}


def stream_order(recording: Recording) -> tuple[Ints, Ints]:
    """Each piece of a stream's work that has one before it, as (those before, those after)."""
    work = recording.of_kind(*DEVICE_WORK, Kind.OP) & known(recording["stream"])
    return _successive(recording, work, [ints(recording[name]) for name in ("process", "device", "stream")])


def _successive(recording: Recording, chosen: Mask, lanes: list[Ints]) -> tuple[Ints, Ints]:
    """A text log is in order already. In a trace, the clock decides, and an event that has none has no place."""
    by_clock = not recording.has("line")
    rows = np.flatnonzero(chosen & known(recording["clock"]) if by_clock else chosen)
    lanes = [lane[rows] for lane in lanes]
    order = np.lexsort([ints(recording["clock"], 0)[rows], *lanes] if by_clock else lanes)
    same_lane = np.logical_and.reduce([(ordered := lane[order])[1:] == ordered[:-1] for lane in lanes])
    rows = rows[order]
    return rows[:-1][same_lane], rows[1:][same_lane]
