"""Launches and waits. Correlation ids count a process's API calls, so they give the order in which work was issued."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, ints, links, nullable, text
from traceql.model.recording import Recording
from traceql.model.schema import Kind
from traceql.readers.nsight import tables
from traceql.readers.nsight.database import Select
from traceql.readers.nsight.events import Events, process_of

_RECORD_COLUMNS = ("globalPid", "correlationId", "streamId", "eventId")
_ID_LIMIT = 1 << 32


class _Issued:
    """Rows in the order of their calls, within groups given by a process and one more number."""

    def __init__(self, rows: Ints, processes: Ints, groups: Ints, calls: Ints) -> None:
        self._groups = pc.unique(_pair(processes, groups))
        keys = self._keys(processes, groups, calls)
        order = np.argsort(keys, kind="stable")
        self._sorted, self._rows = np.append(keys[order], -1), np.append(rows[order], -1)

    def latest(self, processes: Ints, groups: Ints, calls: Ints) -> Ints:
        """The last row of each group issued by that call or before, or -1."""
        keys = self._keys(processes, groups, calls)
        return self._within(keys, np.searchsorted(self._sorted[:-1], keys, "right") - 1)

    def earliest(self, processes: Ints, groups: Ints, calls: Ints) -> Ints:
        """The first row of each group issued by that call or after, or -1."""
        keys = self._keys(processes, groups, calls)
        return self._within(keys, np.searchsorted(self._sorted[:-1], keys))

    def _keys(self, processes: Ints, groups: Ints, calls: Ints) -> Ints:
        codes = ints(pc.index_in(_pair(processes, groups), self._groups)).astype(np.int64)
        return np.where((groups >= 0) & (calls >= 0), codes * _ID_LIMIT + calls % _ID_LIMIT, -1)

    def _within(self, keys: Ints, places: Ints) -> Ints:
        return np.where((keys >= 0) & (self._sorted[places] // _ID_LIMIT == keys // _ID_LIMIT), self._rows[places], -1)


def launches(events: Events) -> Column:
    """For device work and syncs, the call with the same correlation id in the same process."""
    processes, ids = events.correlations
    keys = _pair(processes, ids)
    calls = np.flatnonzero(events.rows(tables.RUNTIME) & (ids > 0))
    work = np.flatnonzero(~events.rows(tables.RUNTIME, tables.NVTX))
    found = np.full(events.size, -1)
    found[work] = np.append(calls, -1)[ints(pc.index_in(keys[work], pa.array(keys[calls])))]
    return links(found)


def states_every_wait(events: Events) -> bool:
    """A wait names only an event. Which stream recorded it is in a table that is written on request."""
    on_events = np.isin(events.sync_types, (tables.STREAM_WAIT, tables.EVENT_SYNC)).any()
    return tables.SYNC in events.activities and (not on_events or _has_records(events))


def waits(events: Events, recording: Recording) -> pa.Table:
    """`signal` deps from stream to stream, and `sync` deps from device work to the call that waited for it."""
    processes, ids = events.correlations
    devices, streams = ints(events.places["device"]), ints(events.places["stream"])
    work = np.flatnonzero(events.rows(tables.KERNEL, tables.GRAPH, tables.MEMCPY, tables.MEMSET) & (ids > 0))
    issued = _Issued(work, processes[work], streams[work], ids[work])
    syncs = np.flatnonzero(events.rows(tables.SYNC) & (ids > 0))
    stream_waits, event_syncs, stream_syncs, context_syncs = (
        syncs[events.sync_types[syncs] == number]
        for number in (tables.STREAM_WAIT, tables.EVENT_SYNC, tables.STREAM_SYNC, tables.CONTEXT_SYNC)
    )
    event_ids = ints(events.read(event={tables.SYNC: "eventId"})["event"])

    on_events = np.concatenate([stream_waits, event_syncs])
    recorded_on, recorded_by = _recordings(events, processes[on_events], event_ids[on_events], ids[on_events])
    awaited = issued.latest(processes[on_events], recorded_on, recorded_by)
    held_up = issued.earliest(processes[stream_waits], streams[stream_waits], ids[stream_waits])

    # A context's sync waits for each of its device's streams.
    def places(rows: Ints) -> pa.Table:
        return pa.table({"process": processes[rows], "device": devices[rows], "stream": streams[rows], "row": rows})

    in_use = places(work).group_by(["process", "device", "stream"], use_threads=False).aggregate([])
    pairs = places(context_syncs).drop("stream").join(in_use, ["process", "device"], join_type="inner")
    pairs = pairs.sort_by([("row", "ascending"), ("stream", "ascending")])
    on_streams = np.concatenate([stream_syncs, ints(pairs["row"])])
    drained = np.concatenate([streams[stream_syncs], ints(pairs["stream"])])

    # A query of an event leaves the same record as a wait for it. A blocking copy leaves none.
    launch = ints(recording["launch"])
    blocks = np.append(ints(recording["blocking"].cast(pa.int8()), 0) > 0, False)[launch]
    copies = np.flatnonzero(recording.of_kind(Kind.COPY) & blocks)
    sources = np.concatenate([awaited, issued.latest(processes[on_streams], drained, ids[on_streams]), copies])
    waiting = np.concatenate([event_syncs, on_streams, copies])
    targets = np.concatenate([held_up, np.where(blocks[waiting], launch[waiting], -1)])
    signals = np.concatenate([event_ids[on_events], np.full(len(sources) - len(on_events), -1)])
    place = np.arange(len(sources))
    by_host = place >= len(stream_waits)
    deps = {
        "src": links(sources),
        "dst": links(targets),
        "kind": text(by_host.astype(np.int32), ["signal", "sync"]),
        "signal": nullable(signals, signals >= 0),
        "inferred": place >= len(sources) - len(copies),
    }
    # A stream's wait is kept even where its source lies outside the export.
    return pa.table(deps).filter((targets >= 0) & ((sources >= 0) | ~by_host))


def _has_records(events: Events) -> bool:
    database = events.database
    return set(_RECORD_COLUMNS) <= database.columns(tables.EVENT_RECORDS) and database.count(tables.EVENT_RECORDS) > 0


def _recordings(events: Events, processes: Ints, event_ids: Ints, calls: Ints) -> tuple[Ints, Ints]:
    """The stream and the call that last recorded each event, or -1. An event can be recorded many times."""
    if not _has_records(events):
        return np.full(len(calls), -1), np.full(len(calls), -1)
    [found] = events.database.read(Select(tables.EVENT_RECORDS, {name: name for name in _RECORD_COLUMNS}))
    ids, streams = ints(found["correlationId"]), ints(found["streamId"])
    records = _Issued(np.arange(len(ids)), process_of(found["globalPid"]), ints(found["eventId"]), ids)
    latest = records.latest(processes, event_ids, calls)
    return np.append(streams, -1)[latest], np.append(ids, -1)[latest]


def _pair(processes: Ints, numbers: Ints) -> Ints:
    return processes * _ID_LIMIT + numbers % _ID_LIMIT
