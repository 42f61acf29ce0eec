"""The rows of all activity tables as one sequence of events, table after table."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, Mask, coded, ints, known, nullable, text
from traceql.model.schema import Kind, Status
from traceql.readers.nsight import tables
from traceql.readers.nsight.database import Database, Select
from traceql.readers.nsight.names import names, number_sql
from traceql.readers.nsight.tables import Activity

_ID_BITS = 24  # a global id holds the machine, the process and the thread, the last two in 24 bits each


class Events:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.schema = {activity: database.columns(activity.table) for activity in tables.ACTIVITIES}
        self.activities = [activity for activity in tables.ACTIVITIES if _is_readable(activity, self.schema[activity])]
        self._first = database.read(*map(self._first_select, self.activities))  # until `essentials` takes them
        self.counts = [len(columns["start"]) for columns in self._first]
        self.size = sum(self.counts)

    def column(self, activity: Activity, name: str) -> str:
        """SQL for a column that this version of the table may lack."""
        return f'"{name}"' if name in self.schema[activity] else "null"

    def select(self, activity: Activity, integers: dict[str, str], texts: dict[str, str]) -> Select:
        return Select(activity.table, integers, texts, activity.where)

    def rows(self, *wanted: Activity) -> Mask:
        return np.repeat(np.array([activity in wanted for activity in self.activities], np.bool_), self.counts)

    def read(self, **wanted: dict[Activity, str]) -> dict[str, Column]:
        """Integer columns for all events, each from the given column of some tables, and NULL in the others."""
        selects = {}
        for activity in self.activities:
            own = {name: self.column(activity, at[activity]) for name, at in wanted.items() if activity in at}
            if own:
                selects[activity] = self.select(activity, own, {})
        found = dict(zip(selects, self.database.read(*selects.values()), strict=True))
        return {name: self._joined([found.get(activity, {}) for activity in self.activities], name) for name in wanted}

    def essentials(self) -> dict[str, Column]:
        """Name, kind, category, status and times."""
        start, end, types = (self._joined(self._first, name) for name in ("start", "end", "type"))
        marks = np.isin(ints(types), tables.NVTX_MARKS)
        kinds = np.repeat(np.array([activity.kind for activity in self.activities], np.int8), self.counts)
        kinds[marks] = Kind.MARKER
        dur = ints(end) - ints(start)
        cats = np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)
        first, self._first = dict(zip(self.activities, self._first, strict=True)), []
        return {
            "name": names(self.database, first),
            "kind": coded(kinds, Kind),
            "cat": text(cats, [activity.cat for activity in self.activities]),
            "status": coded((~marks & ~known(end)).astype(np.int8) * Status.UNFINISHED, Status),
            "clock": start,
            "dur": nullable(dur, ~marks & known(start) & known(end) & (dur >= 0)),
        }

    @cached_property
    def sync_types(self) -> Ints:
        """-1 for all but syncs."""
        return ints(self.read(type={tables.SYNC: "syncType"})["type"].cast(pa.int8(), safe=False))

    @cached_property
    def threads(self) -> Column:
        """The global id of each host event's thread."""
        return self.read(id=dict.fromkeys(tables.ON_HOST, "globalTid"))["id"]

    @cached_property
    def places(self) -> dict[str, Column]:
        """The device and stream of device work and syncs."""
        found = self.read(**{name: dict.fromkeys(tables.ON_DEVICE, f"{name}Id") for name in ("device", "stream")})
        return {
            name: nullable(ints(ids), (ints(ids) >= 0) & (ints(ids) != tables.NO_ID)) for name, ids in found.items()
        }

    @cached_property
    def correlations(self) -> tuple[Ints, Ints]:
        """Each event's process and correlation id, or -1. The ids count a process's API calls."""
        found = self.read(
            process=dict.fromkeys(tables.ON_DEVICE, "globalPid"),
            id=dict.fromkeys((tables.RUNTIME, *tables.ON_DEVICE), "correlationId"),
        )
        return process_of(pc.coalesce(found["process"], self.threads)), ints(found["id"])

    def hosts(self) -> dict[str, Column]:
        threads = self.threads.dictionary_encode()
        ids = threads.dictionary.to_numpy()

        def words(numbers: Ints) -> Column:
            return pa.array(numbers % (1 << _ID_BITS)).cast(pa.string()).dictionary_encode().take(threads.indices)

        return {"track": threads.indices, "thread": words(ids), "process": words(ids >> _ID_BITS)}

    def _first_select(self, activity: Activity) -> Select:
        number = number_sql(activity, self.schema[activity])
        integers = {"start": "start", "end": self.column(activity, "end"), "name": number}
        if activity is tables.NVTX:
            return self.select(activity, integers | {"type": "eventType"}, {"text": self.column(activity, "text")})
        return self.select(activity, integers, {})

    def _joined(self, parts: list[dict[str, Column]], name: str) -> Column:
        pieces = [
            part[name].chunks if name in part else [pa.nulls(count, pa.int64())]
            for part, count in zip(parts, self.counts, strict=True)
        ]
        return pa.concat_arrays([pa.nulls(0, pa.int64()), *(chunk for chunks in pieces for chunk in chunks)])


def process_of(global_ids: Column) -> Ints:
    return ints(global_ids) >> _ID_BITS


def _is_readable(activity: Activity, columns: set[str]) -> bool:
    return "start" in columns and (activity is not tables.NVTX or "eventType" in columns)
