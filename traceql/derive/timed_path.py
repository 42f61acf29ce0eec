"""The critical path of a trace, found by walking back from the end of each step.

The walk stays on the host until it meets a blocking call that really waited. There it goes to the work that was waited
for, and from each piece of work to whatever held that up longest, until this is a launch, which is on the host again.
"""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from traceql.derive.deps import of_kinds
from traceql.derive.host_timeline import HostTimeline
from traceql.model.columns import Ints, Mask, ints, known, whole
from traceql.model.recording import Recording
from traceql.model.schema import DEVICE_WORK, Kind, Status

_HOST = -1


class Span(NamedTuple):
    """What one path must cover: a step, or all of a log that has none."""

    step: int  # its number, or -1
    start: int
    end: int
    event: int  # the step, where it is an event; else -1
    last: int = -1  # the work off the host's threads that it ends with, if it does


class Pieces(NamedTuple):
    """Stretches of time that cover the spans, each put down to one event."""

    span: Ints
    event: Ints
    start: Ints
    end: Ints


class TimedPath:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._track, self._process = ints(recording["track"]), ints(recording["process"])
        self._finished = known(recording["clock"]) & known(recording["dur"])
        unfinished = known(recording["clock"]) & (ints(recording["status"]) == Status.UNFINISHED)
        self.start = ints(recording["clock"], 0)
        self.end = np.where(unfinished, recording["extent"][1], self.start + ints(recording["dur"], 0))
        self._on_host = (self._track >= 0) & (self.end > self.start) & (self._finished | unfinished)
        # Device work, and the ops of a TensorFlow timeline, are ordered by their dependencies and not by a thread.
        self._in_graph = self._finished & (self._track < 0) & recording.of_kind(*DEVICE_WORK, Kind.OP)
        self._before, self._ready = (column.tolist() for column in self._predecessors())
        self._waits = self._blocking_waits()
        self.spans: list[Span] = []

    def pieces(self) -> Pieces:
        found = [Pieces(*np.empty((4, 0), np.int64))]
        timelines: dict[int, HostTimeline] = {}
        for home, process, spans in self._spans_by_thread():
            if process not in timelines:
                rows = np.flatnonzero(self._on_host & ((self._process == process) | (process < 0)))
                timelines[process] = HostTimeline(self._recording, rows, self.start, self.end)
            found.append(_with_events(self._walk(spans, timelines[process], home), timelines[process], home))
        return Pieces(*map(np.concatenate, zip(*found, strict=True)))

    def _spans_by_thread(self) -> Iterator[tuple[int, int, list[Span]]]:
        """Each thread that runs steps, with its process (-1 for all) and its steps."""
        recording, start, end = self._recording, self.start, self.end
        numbers, is_step = ints(recording["step"]), recording.of_kind(Kind.STEP)
        threads: dict[tuple[int, int], list[Span]] = {}
        for event in np.flatnonzero(is_step & self._finished).tolist():
            span = Span(int(numbers[event]), int(start[event]), int(end[event]), event)
            threads.setdefault((int(self._track[event]), int(self._process[event])), []).append(span)
        yield from ((*key, spans) for key, spans in threads.items())
        if threads:
            return
        working = self._on_host & recording.of_kind(Kind.OP, Kind.CALL)
        rows = np.flatnonzero(working if working.any() else self._on_host)
        home = int(np.bincount(self._track[rows], end[rows] - start[rows], 1).argmax())
        rows = np.flatnonzero(self._in_graph | working)
        if is_step.any() or (numbers[rows] < 0).all():
            first, last = recording["extent"]
            yield home, -1, [Span(-1, first, last, -1, self._ends_with(rows))]
            return
        rows = rows[np.argsort(numbers[rows], kind="stable")]  # merged timelines number their steps but have no events
        steps = np.split(rows, np.flatnonzero(np.diff(numbers[rows])) + 1)
        yield (
            home,
            -1,
            [Span(int(numbers[s[0]]), int(start[s].min()), int(end[s].max()), -1, self._ends_with(s)) for s in steps],
        )

    def _ends_with(self, rows: Ints) -> int:
        last = int(rows[self.end[rows].argmax()]) if len(rows) else -1
        return last if last >= 0 and self._in_graph[last] else -1

    def _predecessors(self) -> tuple[Ints, Ints]:
        """For each event of the graph, what it waited for longest (or _HOST), and the moment when that let it go."""
        start, end = self.start, self.end
        src, dst = of_kinds(self._recording["_deps"], ("stream", "signal", "data"))
        earlier = (start[src] < start[dst]) | ((start[src] == start[dst]) & (src < dst))  # so that there is no cycle
        usable = earlier & self._in_graph[src] & self._in_graph[dst]
        src, dst = _latest_of_each(src[usable], dst[usable], end)
        before, ready = np.full(len(start), _HOST), start.copy()
        before[dst], ready[dst] = src, end[src]

        launch = ints(self._recording["launch"])
        work = np.flatnonzero(self._in_graph & (launch >= 0) & self._finished[launch])
        launch = launch[work]
        # A call that is still open when its work starts, as a blocking copy is, may have asked at once.
        asked = np.where(end[launch] <= start[work], end[launch], start[launch])
        late = (before[work] == _HOST) | (asked > ready[work])
        work, launch = work[late], launch[late]
        before[work] = np.where(self._in_graph[launch] & (start[launch] < start[work]), launch, _HOST)
        ready[work] = np.minimum(end[launch], start[work])
        return before, ready

    def _blocking_waits(self) -> tuple[Ints, Ints, Ints]:
        """The moment, call and work of each wait that held the host up, in order of time."""
        end = self.end
        work = np.flatnonzero(self._in_graph)
        if not len(work):
            return work, work, work
        blocking: Mask = whole(self._recording["blocking"]).fill_null(False).to_numpy(zero_copy_only=False)
        blocking = blocking & self._on_host
        src, dst = of_kinds(self._recording["_deps"], ("sync",))
        stated = blocking[dst] & self._in_graph[src]
        src, dst = _latest_of_each(src[stated], dst[stated], end)
        # Where the log does not say what a call waited for, it is the last work to end before the call did.
        blocking[dst] = False
        work, silent = work[np.argsort(end[work], kind="stable")], np.flatnonzero(blocking)
        place = np.searchsorted(end[work], end[silent], side="right") - 1
        src, dst = np.append(src, work[place[place >= 0]]), np.append(dst, silent[place >= 0])
        moment = np.minimum(end[src], end[dst])
        waited = np.flatnonzero(moment > self.start[dst])
        waited = waited[np.argsort(moment[waited], kind="stable")]
        return moment[waited], dst[waited], src[waited]

    def _walk(self, spans: list[Span], timeline: HostTimeline, home: int) -> Pieces:
        """Each span from its end to its start. A stretch on the host has _HOST for its event."""
        moment, call, work = self._waits
        held_up = timeline.threads(home, moment - 1) == self._track[call]
        moments, awaited = moment[held_up].tolist(), work[held_up].tolist()
        before, ready, found = self._before, self._ready, list[int]()
        for number, span in enumerate(spans, len(self.spans)):
            now, event, waits_left = span.end, _HOST, len(moments)
            if span.last >= 0:
                found += (number, _HOST, int(self.end[span.last]), now)
                now, event = int(self.end[span.last]), span.last
            if span.start == span.end:
                found += (number, span.event, now, now)
            while now > span.start:
                if event != _HOST:
                    since, following = ready[event], before[event]
                elif (waits_left := bisect_right(moments, now, hi=waits_left) - 1) >= 0:
                    since, following = moments[waits_left], awaited[waits_left]
                else:
                    since, following = span.start, _HOST
                if since < now:
                    found += (number, event, max(since, span.start), now)
                    now = since
                event = following
        self.spans += spans
        return Pieces(*np.array(found, np.int64).reshape(-1, 4)[::-1].T)


def _latest_of_each(src: Ints, dst: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Of the edges into each event, the one whose source ends last."""
    order = np.lexsort((end[src], dst))
    order = order[np.diff(dst[order], append=-1) != 0]
    return src[order], dst[order]


def _with_events(pieces: Pieces, timeline: HostTimeline, home: int) -> Pieces:
    """Cut the host's stretches wherever an event starts or ends. Each span's pieces stay in order of time."""
    moments = np.append(timeline.moments, 0)  # the extra one is indexed, never used
    first = np.searchsorted(timeline.moments, pieces.start, side="right")
    cuts = np.where(pieces.event == _HOST, np.maximum(np.searchsorted(timeline.moments, pieces.end) - first, 0), 0)
    offset = np.cumsum(cuts + 1) - (cuts + 1)
    span, event, start, end, first, cuts, offset = (np.repeat(c, cuts + 1) for c in (*pieces, first, cuts, offset))
    place = np.arange(len(span)) - offset
    start = np.where(place > 0, moments[first + place - 1], start)
    end = np.where(place < cuts, moments[first + place], end)
    on_host = event == _HOST
    event[on_host] = timeline.events(home, start[on_host])

    # A time in which nothing ran goes to the event that comes next, or at the very end to the last.
    owned = np.flatnonzero(event >= 0)
    if not len(owned):
        return Pieces(*np.empty((4, 0), np.int64))
    following: Ints = np.cumsum(event >= 0) - (event >= 0)
    later = owned[np.minimum(following, len(owned) - 1)]
    return Pieces(span, event[np.where(span[later] == span, later, owned[following - 1])], start, end)
