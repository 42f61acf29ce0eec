"""Which event stands inside which, by time."""

import numpy as np

from traceql.model.columns import Column, Ints, Mask, ints, known, links, nullable
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind, Status

_NEVER = np.iinfo(np.int64).max


def parents(recording: Recording) -> dict[str, Column]:
    start, track = ints(recording["clock"], 0), ints(recording["track"])
    unfinished = ints(recording["status"]) == Status.UNFINISHED
    end = np.where(unfinished, _NEVER, start + ints(recording["dur"], 0))
    spans = known(recording["dur"]) | unfinished
    on_host = (track >= 0) & known(recording["clock"])
    parent = ints(recording["launch"]).copy()

    rows = np.flatnonzero(on_host)
    parent[rows] = _innermost(rows, track, start, end, spans)

    # PyTorch runs the backward pass on another thread, which has no labels of its own.
    labels = on_host & spans & recording.of_kind(Kind.ANNOTATION, Kind.STEP)
    rows = np.flatnonzero(labels | (on_host & (parent < 0)))
    label = _innermost(rows, ints(recording["process"]), start, end, labels)
    parent[rows] = np.where(parent[rows] < 0, label, parent[rows])
    return {"parent": links(parent)}


def _innermost(rows: Ints, lane: Ints, start: Ints, end: Ints, can_hold: Mask) -> Ints:
    """For each of `rows`, the last one of its lane to begin that wholly covers it, or -1.

    In order of start, then longer first, then file position, that is the nearest earlier row that ends no sooner. Each
    row first points at the one before it. While that one ends too soon, so does all that it points past, and the row
    takes over its pointer.
    """
    order = np.lexsort((-end[rows], start[rows], lane[rows]))
    rows = rows[order]
    lane, end = lane[rows], end[rows]
    holder = np.maximum.accumulate(np.where(can_hold[rows], np.arange(len(rows)), -1))
    pointer = np.concatenate(([-1], holder))[:-1]
    pointer[lane[pointer] != lane] = -1
    unsettled = np.flatnonzero(pointer >= 0)
    while len(unsettled := unsettled[end[pointer[unsettled]] < end[unsettled]]):
        pointer[unsettled] = pointer[pointer[unsettled]]
        unsettled = unsettled[pointer[unsettled] >= 0]
    found = np.empty_like(rows)
    found[order] = np.where(pointer >= 0, rows[pointer], -1)
    return found


def self_time(recording: Recording) -> dict[str, Column]:
    parent, track = ints(recording["parent"]), ints(recording["track"])
    start, dur = ints(recording["clock"], 0), ints(recording["dur"], 0)
    on_host = ~recording.of_kind(*DEVICE_WORK, Kind.MIRROR)
    children = np.flatnonzero((parent >= 0) & (dur > 0) & (track[parent] == track) & on_host)
    children = children[np.lexsort((start[children], parent[children]))]
    covers = dur[children]
    # Siblings can cross. A text log has no tracks: its timestamps are coarser than its durations, which simply add up.
    this, before = children[1:], children[:-1]
    shared = np.maximum(start[before] + dur[before] - start[this], 0)
    covers[1:] -= np.where((parent[this] == parent[before]) & (track[this] >= 0), shared, 0)
    own = dur.copy()
    np.subtract.at(own, parent[children], covers)
    return {"self": nullable(np.maximum(own, 0), known(recording["dur"]))}
