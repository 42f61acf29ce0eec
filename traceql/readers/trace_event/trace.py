"""The events of one trace as the format defines them, before any producer's conventions give them meaning."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from traceql.model.columns import Column, Ints, Mask, coded, links, text
from traceql.model.recording import Pass, Recording
from traceql.model.schema import Feature, Kind, Status
from traceql.readers.trace_event.clock import plausible_durations, plausible_times
from traceql.readers.trace_event.container import Document
from traceql.readers.trace_event.matching import pair, pick
from traceql.readers.trace_event.records import Records
from traceql.readers.trace_event.values import NONE, Labels, distinct, optional

_BEGINS, _ENDS, _ASYNC = "BbS", "EeF", "bneSTpF"
_INSTANTS = "iIRnTpNOD"
_OTHERS = {"metadata": "M", "flows": "stf", "counters": "C"}

Edges = Callable[[Recording], pa.Table]


class Trace:
    """Arrays have an item for each event. A producer's module changes and adds to them."""

    def __init__(self, records: Records, document: Document) -> None:
        self.records, self.document = records, document
        self.rows = self.records_of("X" + _BEGINS + _INSTANTS)  # each event's record
        self.size = len(self.rows)
        self.name, self.cat = records.name[self.rows], records.cat[self.rows]
        self.spans = self.of_phase("X" + _BEGINS)
        self.kind = np.where(self.spans, np.int8(Kind.SLICE), np.int8(Kind.MARKER))
        self.status = np.zeros(self.size, np.int8)
        self.on_host = np.ones(self.size, np.bool_)
        self.threaded = True
        self.repeated_flows = ""  # a pattern for the categories of flows that say nothing new
        self.features: set[Feature] = set()
        self.edges: list[Edges] = []
        self.passes: list[tuple[Iterable[str], Pass]] = []

        threads = self.records_of("XBE" + _ASYNC + _INSTANTS + "stf")
        codes, examples = distinct(records.pid.codes[threads], records.tid.codes[threads])
        self.lanes = threads[examples]  # a record for each pair of pid and tid
        self._lane_of = np.full(document.last - document.first, -1, np.int32)
        self._lane_of[threads - document.first] = codes
        self.lane = self.lane_of(self.rows)
        self.track = self.lane.copy()
        self.ends = np.full(self.size, -1, np.int32)  # the record that ends each begin
        self._pair()
        self._time()
        self._count()

    def records_of(self, phases: str) -> Ints:
        first = self.document.first
        return np.flatnonzero(self.records.of_phase(phases, slice(first, self.document.last))) + first

    def lane_of(self, records: Ints) -> Ints:
        return self._lane_of[records - self.document.first]

    def of_phase(self, phases: str) -> Mask:
        return self.records.of_phase(phases, self.rows)

    def of_kind(self, *kinds: Kind) -> Ints:
        return np.flatnonzero(np.isin(self.kind, kinds, kind="table"))

    def labels(self, events: Ints, *keys: str) -> Labels:
        return self.records.labels(self.rows[events], *keys)

    def integers(self, events: Ints, *keys: str) -> Ints:
        return self.records.integers(self.rows[events], *keys)

    def having(self, *keys: str) -> Mask:
        return self.records.having(self.rows, *keys)

    def end(self, events: Ints) -> Ints:
        return self.clock[events] + np.maximum(self.dur[events], 0)

    def column(self, events: Ints, values: Ints) -> Column:
        """A column that has values for some events only."""
        full = np.full(self.size, NONE)
        full[events] = values
        return optional(full)

    def text_column(self, events: Ints, labels: Labels) -> Column:
        codes = np.full(self.size, -1, np.int32)
        codes[events] = labels.codes
        return text(codes, labels.words)

    def defer(self, names: Iterable[str], compute: Pass) -> None:
        self.passes.append((names, compute))

    def wrap(self, events: Ints, name: str, kind: Kind) -> None:
        """Put a new event, with the same times, around each of `events`."""
        if not len(events):
            return
        source = np.sort(np.concatenate((np.arange(self.size), events)))
        for key in (
            "rows",
            "name",
            "cat",
            "spans",
            "kind",
            "status",
            "on_host",
            "lane",
            "track",
            "ends",
            "clock",
            "dur",
        ):
            setattr(self, key, getattr(self, key)[source])
        self.size = len(source)
        added = np.append(source[1:] == source[:-1], False)
        self.name = self.name.where(~added, Labels(np.zeros(self.size, np.int32), pa.array([name])))
        self.kind[added] = kind

    @cached_property
    def processes(self) -> Labels:
        """The name of each lane's process."""
        return self._names("process_name", self.records.pid.codes)

    @cached_property
    def threads(self) -> Labels:
        pid, tid = self.records.pid, self.records.tid
        return self._names("thread_name", (pid.codes.astype(np.int64) << 32) + tid.codes)

    def _names(self, record: str, keys: Ints) -> Labels:
        rows = self.records_of("M")
        rows = rows[self.records.name[rows].matching(f"^{record}$")]
        rows = np.sort(rows[distinct(keys[rows])[1]])
        names = dict(zip(keys[rows].tolist(), self.records.labels(rows, "name").tolist(), strict=True))
        return Labels.of(pa.array([names.get(key) or None for key in keys[self.lanes].tolist()], pa.string()))

    def _titles(self, names: Labels, ids: Labels) -> Column:
        """A process or thread goes by its name, with its id if others have that name; else by its id."""
        pairs = list(zip(names.tolist(), ids[self.lanes].tolist(), strict=True))
        owners: dict[str | None, set[str | None]] = {}
        for name, number in pairs:
            owners.setdefault(name, set()).add(number)
        titles = [
            (name if len(owners[name]) == 1 else f"{name} ({number})") if name else number or None
            for name, number in pairs
        ]
        return Labels.of(pa.array(titles, pa.string()))[self.lane].where(self.on_host).column()

    def _pair(self) -> None:
        records = self.records
        rows = self.records_of("BE" + _ASYNC)
        if not len(rows):
            return
        stacks = self.lane_of(rows)
        if (is_async := records.of_phase(_ASYNC, rows)).any():
            some = rows[is_async]
            names = records.name[some].where(records.of_phase("STpF", some))
            scopes = records.labels(some, "/scope")
            stacks[is_async] = len(self.lanes) + distinct(self.identities(some, "/id"), names.codes, scopes.codes)[0]
            is_event = ~records.of_phase(_ENDS, rows)
            self.track[np.searchsorted(self.rows, rows[is_event])] = stacks[is_event]
        bounds = records.of_phase(_BEGINS + _ENDS, rows) & (records.ts[rows] != NONE)
        begins = records.of_phase(_BEGINS, rows[bounds])
        ends = pick(rows[bounds], pair(stacks[bounds], records.ts[rows[bounds]], begins))[begins]
        self.ends[np.searchsorted(self.rows, rows[bounds][begins])] = ends

    def identities(self, rows: Ints, key: str) -> Ints:
        """A code for each record's category and id. `id2.local` confines an id to its process."""
        ids = self.records.labels(rows, key, "/id2")
        local = ids.matching(r'^\{\s*"local"')
        bare = ids.extract(r'(?s)^(?:\{\s*"\w+"\s*:\s*"?)?(?P<id>.*?)"?\s*\}?$') if ids.matching(r"^\{").any() else ids
        return distinct(self.records.cat.codes[rows], bare.codes, np.where(local, self.records.pid.codes[rows], -1))[0]

    def _time(self) -> None:
        ts = self.records.ts[self.rows]
        dur = np.where(self.of_phase("X"), self.records.dur[self.rows], NONE)
        closed = np.flatnonzero(self.ends >= 0)
        dur[closed] = self.records.ts[self.ends[closed]] - ts[closed]
        self.clock = plausible_times(ts, dur, self.document.base)
        self.dur = plausible_durations(dur)
        unfinished = self.spans & (dur < 0)
        self.status[unfinished] = Status.UNFINISHED
        count = self.document.count
        count(int(unfinished.sum()), "warning", "slices that begin and never end")
        count(
            int((self.clock == NONE).sum()), "warning", "events whose time is missing, zero or absurd, and so unknown"
        )
        count(int((self.dur[dur >= 0] == NONE).sum()), "warning", "slices whose duration is absurd, and so unknown")

    def _count(self) -> None:
        document = self.document
        phases = np.bincount(self.records.phase[document.first : document.last], minlength=256)
        found = {key: int(phases[list(letters.encode())].sum()) for key, letters in _OTHERS.items()}
        found |= {"events": self.size, "ends": int((self.ends >= 0).sum())}
        found["surplus ends"] = int(phases[list(_ENDS.encode())].sum()) - found["ends"]
        found["other phases"] = int(phases.sum()) - sum(found.values())
        document.tally.update({key: number for key, number in found.items() if number})
        document.count(found["surplus ends"], "warning", "skipped ends that have no begin")
        document.count(found["other phases"], "info", "passed over samples, dumps and records of other phases")

    def recording(self, format: str) -> Recording:
        content = {
            "name": self.name.column(),
            "kind": coded(self.kind, Kind),
            "cat": self.cat.column(),
            "status": coded(self.status, Status),
            "clock": optional(self.clock),
            "dur": optional(self.dur),
            "problems": self.document.problems(),
        }
        document = self.document
        recording = Recording(
            format,
            content,
            rank=document.rank,
            truncated=document.truncated,
            features=self.features,
            tally=document.tally,
        )
        for names, compute in self.passes:
            recording.defer(names, compute)
        recording.defer(["process"], lambda _: {"process": self._titles(self.processes, self.records.pid)})
        if self.threaded:
            recording.defer(["thread"], lambda _: {"thread": self._titles(self.threads, self.records.tid)})
            nests = self.on_host & (self.clock != NONE)
            recording.defer(["track"], lambda _: {"track": links(np.where(nests, self.track, -1))})
        return recording
