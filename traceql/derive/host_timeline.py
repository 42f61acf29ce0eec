"""Which event the host is busy with at each moment, as seen from the thread that runs a step."""

import numpy as np

from traceql.model.columns import Ints, Mask, ints
from traceql.model.recording import Recording
from traceql.model.schema import Kind


class HostTimeline:
    """The spans among `rows`, all on host threads. `start` and `end` are those of every event of the recording.

    A step's own thread has the moment while it is in an op or a call. Otherwise the moment goes to a thread that is in
    an op or launches work, since the backward pass has a thread of its own; and failing that, to whatever is open.
    """

    def __init__(self, recording: Recording, rows: Ints, start: Ints, end: Ints) -> None:
        self._start, self._end = start, end
        self._track, self._parent = ints(recording["track"]), ints(recording["parent"])
        self.moments = _distinct(np.concatenate((start[rows], end[rows])))
        rows = rows[np.lexsort((-end[rows], start[rows]))]
        launches = np.zeros(recording.size + 1, np.bool_)
        launches[ints(recording["launch"])] = True
        self._rows, self._drivers = rows, rows[(recording.of_kind(Kind.OP) | launches[:-1])[rows]]
        self._working = recording.of_kind(Kind.OP, Kind.CALL, Kind.COMPILE)
        self._by_track = rows[np.argsort(self._track[rows], kind="stable")]
        self._tracks = self._track[self._by_track]

    def threads(self, home: int, moments: Ints) -> Ints:
        """The track that has each moment, or -1 where nothing runs."""
        own = self._on(home)
        found, unsettled = np.full(len(moments), -1), np.arange(len(moments))
        for candidates in (own[self._working[own]], self._drivers, own, self._rows):
            if len(candidates) and len(unsettled):
                events = self._last_to_end(candidates, moments[unsettled])
                found[unsettled[events >= 0]] = self._track[events[events >= 0]]
                unsettled = unsettled[events < 0]
        return found

    def events(self, home: int, moments: Ints) -> Ints:
        """The innermost event of the track that has each moment, or -1."""
        tracks, found = self.threads(home, moments), np.full(len(moments), -1)
        order = np.argsort(tracks, kind="stable")
        for some in np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1):
            if len(some) and tracks[some[0]] >= 0:
                own = self._on(tracks[some[0]])
                found[some] = own[np.searchsorted(self._start[own], moments[some], side="right") - 1]
        # The last event to begin may be over. Then what is still open is above it.
        over = np.flatnonzero(found >= 0)
        while len(over := over[self._end[found[over]] <= moments[over]]):
            found[over] = self._parent[found[over]]
            over = over[found[over] >= 0]
        return found

    def _on(self, track: int) -> Ints:
        return self._by_track[slice(*np.searchsorted(self._tracks, [track, track + 1]))]

    def _last_to_end(self, rows: Ints, moments: Ints) -> Ints:
        """Of the rows that are open at each moment, the one that stays open longest; or -1. Rows are by start."""
        end = self._end[rows]
        leaders = rows[end == np.maximum.accumulate(end)]
        place = np.searchsorted(self._start[leaders], moments, side="right") - 1
        is_open: Mask = (place >= 0) & (self._end[leaders[place]] > moments)
        return np.where(is_open, leaders[place], -1)


def _distinct(values: Ints) -> Ints:
    """As `np.unique`, which hashes integers and takes several times as long."""
    values = np.sort(values)
    return values[np.diff(values, prepend=values[:1] - 1) != 0]
