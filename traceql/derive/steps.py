"""The step and the epoch that each event ran in."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from traceql.derive.ancestry import nearest_above
from traceql.derive.intervals import covered
from traceql.model.columns import Column, Ints, Mask, ints, known, links, nullable, nulls, stretches, whole
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind
from traceql.model.spool import keep, release


def epochs(recording: Recording) -> dict[str, Column]:
    return {"epoch": _numbers(recording, Kind.EPOCH, nearest_above)}


def steps(recording: Recording) -> dict[str, Column]:
    return {"step": _numbers(recording, Kind.STEP, nearest_above if recording.has("line") else _step_by_time)}


def _step_by_time(recording: Recording, marked: Mask) -> Ints:
    """The last step of its process to start, if that still ran when the event began; for device work, its launch."""
    step = np.full(recording.size, -1, np.int32)
    start, process = keep(ints(recording["clock"], 0)), keep(ints(recording["process"]))
    timed = known(recording["clock"])
    for label in np.unique(process[marked & timed]):
        chosen = (process == label) & timed
        own = np.flatnonzero(chosen & marked)
        own = own[np.argsort(start[own], kind="stable")]
        begins, lengths = start[own], ints(recording["dur"].take(own), np.iinfo(np.int64).max)
        for part in stretches(recording.size):
            rows = np.flatnonzero(chosen[part]) + part.start
            last = np.searchsorted(begins, start[rows], side="right") - 1
            step[rows] = np.where((last >= 0) & (start[rows] - begins[last] < lengths[last]), own[last], -1)
            release()
    work = np.flatnonzero(recording.of_kind(*DEVICE_WORK))
    launch = ints(recording["launch"])[work]
    step[work] = np.where(launch >= 0, step[launch], -1)
    return step


def _numbers(recording: Recording, kind: Kind, holders: Callable[[Recording, Mask], Ints]) -> Column:
    marked = recording.of_kind(kind)
    if not marked.any():
        return nulls(recording.size, pa.int64())
    holder = holders(recording, marked)
    holder[marked] = np.flatnonzero(marked)
    return whole(recording["number"]).take(keep(links(holder)))


def idle_time(recording: Recording) -> dict[str, Column]:
    start, dur = ints(recording["clock"], 0), ints(recording["dur"], 0)
    timed = known(recording["clock"]) & known(recording["dur"])
    work, rows = recording.of_kind(*DEVICE_WORK) & timed, recording.of_kind(Kind.STEP) & timed
    idle = np.zeros(recording.size, np.int64)
    idle[rows] = dur[rows] - covered(start[rows], start[rows] + dur[rows], start[work], start[work] + dur[work])
    return {"idle": nullable(idle, rows & work.any())}
