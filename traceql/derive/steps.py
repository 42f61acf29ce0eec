"""The step and the epoch that each event ran in."""

import numpy as np

from traceql.derive.ancestry import nearest_above
from traceql.derive.intervals import covered
from traceql.model.columns import Column, Ints, Mask, ints, known, links, nullable, stretches
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind


def epochs(recording: Recording) -> dict[str, Column]:
    marked = recording.of_kind(Kind.EPOCH)
    return {"epoch": _numbers(recording, marked, nearest_above(recording, marked))}


def steps(recording: Recording) -> dict[str, Column]:
    marked = recording.of_kind(Kind.STEP)
    if recording.has("line"):
        return {"step": _numbers(recording, marked, nearest_above(recording, marked))}
    step = _step_by_time(recording, marked)
    work = np.flatnonzero(recording.of_kind(*DEVICE_WORK))
    if marked.any():
        step[work] = np.append(step, -1)[ints(recording["launch"])[work]]
    return {"step": _numbers(recording, marked, step)}


def _step_by_time(recording: Recording, marked: Mask) -> Ints:
    """The last step of its process to start, if that still ran when the event began."""
    step = np.full(recording.size, -1, np.int32)
    if not marked.any():
        return step
    start, process, timed = ints(recording["clock"], 0), ints(recording["process"]), known(recording["clock"])
    for label in np.unique(process[marked & timed]):
        chosen = (process == label) & timed
        own = np.flatnonzero(chosen & marked)
        own = own[np.argsort(start[own], kind="stable")]
        begins, lengths = start[own], ints(recording["dur"].take(own), np.iinfo(np.int64).max)
        for part in stretches(recording.size):
            rows = np.flatnonzero(chosen[part]) + part.start
            last = np.searchsorted(begins, start[rows], side="right") - 1
            step[rows] = np.where((last >= 0) & (start[rows] - begins[last] < lengths[last]), own[last], -1)
    return step


def _numbers(recording: Recording, marked: Mask, holder: Ints) -> Column:
    return recording["number"].take(links(np.where(marked, np.arange(recording.size, dtype=np.int32), holder)))


def idle_time(recording: Recording) -> dict[str, Column]:
    start, dur = ints(recording["clock"], 0), ints(recording["dur"], 0)
    timed = known(recording["clock"]) & known(recording["dur"])
    work, rows = recording.of_kind(*DEVICE_WORK) & timed, recording.of_kind(Kind.STEP) & timed
    idle = np.zeros(recording.size, np.int64)
    idle[rows] = dur[rows] - covered(start[rows], start[rows] + dur[rows], start[work], start[work] + dur[work])
    return {"idle": nullable(idle, rows & work.any())}
