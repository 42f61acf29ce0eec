"""The rows of all activity tables as one sequence of events, table after table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, Mask, coded, ints, known, nullable, text, whole
from traceql.model.schema import Kind, Status
from traceql.readers.nsight import tables
from traceql.readers.nsight.database import Database, Select
from traceql.readers.nsight.tables import Activity

_ID_BITS = 24  # a global id holds the machine, the process and the thread, the last two in 24 bits each
_FIXED_NAMES = {tables.GRAPH: "CUDA graph", tables.MEMSET: "Memset", tables.MEMCPY: "Memcpy", tables.SYNC: "Sync"}
_NUMBERED_NAMES = {
    tables.MEMCPY: {number: f"Memcpy {direction}" for number, direction in tables.DIRECTIONS.items()},
    tables.SYNC: tables.SYNC_NAMES,
}
_API_VERSION = r"_v\d{4,5}$"
# PyTorch's `emit_nvtx` puts counters and shapes after an operator's name, which would make every name distinct.
_PYTORCH_DETAILS = r"(?s), (?:seq|op_id|sizes) = .*"


class Events:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.schema = {activity: database.columns(activity.table) for activity in tables.ACTIVITIES}
        self.activities = [activity for activity in tables.ACTIVITIES if _is_readable(activity, self.schema[activity])]
        self._first = database.read(*map(self._first_select, self.activities))
        self.counts = [len(columns["start"]) for columns in self._first]
        self.size = sum(self.counts)

    def column(self, activity: Activity, *names: str) -> str:
        """SQL for the first of `names` that this version of the table has."""
        return next((f'"{name}"' for name in names if name in self.schema[activity]), "null")

    def select(self, activity: Activity, integers: dict[str, str], texts: dict[str, str]) -> Select:
        return Select(activity.table, integers, texts, activity.where)

    def rows(self, *wanted: Activity) -> Mask:
        return np.repeat(np.array([activity in wanted for activity in self.activities], np.bool_), self.counts)

    def read(self, expressions: Callable[[Activity], dict[str, str]]) -> dict[str, Column]:
        """Integer columns for all events. They are NULL in the tables that give no expression for them."""
        wanted = {activity: expressions(activity) for activity in self.activities}
        selects = {activity: self.select(activity, wanted[activity], {}) for activity in wanted if wanted[activity]}
        found = dict(zip(selects, self.database.read(*selects.values()), strict=True))
        return {
            name: self._joined([found.get(activity, {}) for activity in self.activities], name)
            for name in {name for names in wanted.values() for name in names}
        }

    def essentials(self) -> dict[str, Column]:
        """Name, kind, category, status and times."""
        start, end, types = (self._joined(self._first, name) for name in ("start", "end", "type"))
        marks = np.isin(ints(types), tables.NVTX_MARKS)
        kinds = np.repeat(np.array([activity.kind for activity in self.activities], np.int8), self.counts)
        kinds[marks] = Kind.MARKER
        dur = ints(end) - ints(start)
        cats = np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)
        return {
            "name": self._names(),
            "kind": coded(kinds, Kind),
            "cat": text(cats, [activity.cat for activity in self.activities]),
            "status": coded((~marks & ~known(end)).astype(np.int8) * Status.UNFINISHED, Status),
            "clock": start,
            "dur": nullable(dur, ~marks & known(start) & known(end) & (dur >= 0)),
        }

    @cached_property
    def numbers(self) -> Ints:
        """What gives each event its name: for a copy its `copyKind`, for a sync its `syncType`."""
        return ints(self._joined(self._first, "name"))

    @cached_property
    def threads(self) -> Column:
        """The global id of each host event's thread."""
        found = self.read(lambda activity: {"id": self.column(activity, "globalTid")} if activity.on_host else {})
        return found.get("id", pa.nulls(self.size, pa.int64()))

    @cached_property
    def places(self) -> dict[str, Column]:
        """The device and stream of device work and syncs."""

        def expressions(activity: Activity) -> dict[str, str]:
            ids = {
                name: f"nullif({self.column(activity, name + 'Id')}, {tables.NO_ID})" for name in ("device", "stream")
            }
            return {} if activity.on_host else ids

        return dict.fromkeys(("device", "stream"), pa.nulls(self.size, pa.int64())) | self.read(expressions)

    @cached_property
    def correlations(self) -> tuple[Ints, Ints]:
        """Each event's process and correlation id, or -1. The ids count a process's API calls."""

        def expressions(activity: Activity) -> dict[str, str]:
            process = {} if activity.on_host else {"process": self.column(activity, "globalPid")}
            return {} if activity is tables.NVTX else {"id": self.column(activity, "correlationId"), **process}

        found = dict.fromkeys(("process", "id"), pa.nulls(self.size, pa.int64())) | self.read(expressions)
        return process_of(pc.coalesce(found["process"], self.threads)), ints(found["id"])

    def hosts(self) -> dict[str, Column]:
        threads = self.threads.dictionary_encode()
        ids = threads.dictionary.to_numpy()

        def words(numbers: Ints) -> Column:
            return pa.array(numbers % (1 << _ID_BITS)).cast(pa.string()).dictionary_encode().take(threads.indices)

        return {"track": threads.indices, "thread": words(ids), "process": words(ids >> _ID_BITS)}

    def copies(self) -> dict[str, Column]:
        words = [*dict.fromkeys(tables.DIRECTIONS.values()), "memset"]
        codes = np.where(self.rows(tables.MEMSET), len(words) - 1, -1)
        rows = np.flatnonzero(self.rows(tables.MEMCPY))
        for number, direction in tables.DIRECTIONS.items():
            codes[rows[self.numbers[rows] == number]] = words.index(direction)
        sizes = self.read(lambda table: {"bytes": self.column(table, "bytes")} if table.kind == Kind.COPY else {})
        return {"direction": text(codes, words), "bytes": sizes.get("bytes", pa.nulls(self.size, pa.int64()))}

    def _first_select(self, activity: Activity) -> Select:
        integers = {
            "start": "start",
            "end": self.column(activity, "end"),
            "name": self.column(activity, *activity.name),
        }
        if activity is tables.NVTX:
            return self.select(activity, integers | {"type": "eventType"}, {"text": self.column(activity, "text")})
        return self.select(activity, integers, {})

    def _joined(self, parts: list[dict[str, Column]], name: str) -> Column:
        pieces = [
            part[name].chunks if name in part else [pa.nulls(count, pa.int64())]
            for part, count in zip(parts, self.counts, strict=True)
        ]
        return pa.concat_arrays([pa.nulls(0, pa.int64()), *(chunk for chunks in pieces for chunk in chunks)])

    def _names(self) -> Column:
        ids, strings = pa.nulls(0, pa.int64()), pa.nulls(0, pa.string())
        if {"id", "value"} <= self.database.columns(tables.STRINGS):
            [found] = self.database.read(Select(tables.STRINGS, {"id": "id"}, {"value": "value"}))
            ids, strings = whole(found["id"]), whole(found["value"])
        codes, words = [], []
        for activity, columns in zip(self.activities, self._first, strict=True):
            numbers = whole(columns["name"]).dictionary_encode(null_encoding="encode")
            if activity in _FIXED_NAMES:
                named = _NUMBERED_NAMES.get(activity, {})
                names = pa.array([named.get(n, _FIXED_NAMES[activity]) for n in numbers.dictionary.to_pylist()], "str")
            else:
                names = strings.take(pc.index_in(numbers.dictionary, ids, skip_nulls=True))
            if activity is tables.NVTX:
                texts = pc.coalesce(columns["text"], names.take(numbers.indices))
                numbers = whole(texts.dictionary_encode(null_encoding="encode"))
                names = pc.replace_substring_regex(numbers.dictionary, _PYTORCH_DETAILS, "")
            elif activity is tables.RUNTIME:
                names = pc.replace_substring_regex(names, _API_VERSION, "")
            codes.append(ints(numbers) + sum(map(len, words)))
            words.append(names)
        distinct = pa.concat_arrays(words).dictionary_encode()
        return text(ints(distinct)[np.concatenate(codes)], distinct.dictionary)


def process_of(global_ids: Column) -> Ints:
    return ints(global_ids) >> _ID_BITS


def _is_readable(activity: Activity, columns: set[str]) -> bool:
    return "start" in columns and (activity is not tables.NVTX or "eventType" in columns)
