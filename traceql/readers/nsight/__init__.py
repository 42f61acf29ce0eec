"""Nsight Systems reports, as `nsys export --type sqlite` writes them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.errors import NotALogError
from traceql.model.columns import Column, Mask, ints, known, nullable, text
from traceql.model.recording import Recording
from traceql.model.schema import Feature, Kind, Status
from traceql.readers import OTHER_OUTPUT
from traceql.readers.nsight import dependencies, tables
from traceql.readers.nsight.arguments import arguments
from traceql.readers.nsight.database import Database
from traceql.readers.nsight.events import Events
from traceql.readers.source import Source
from traceql.readers.text.strings import extract, matches


def read(source: Source) -> list[Recording]:
    database = Database(source)
    events = Events(database)
    if not events.size:
        if events.activities or tables.STRINGS in database.tables:
            raise NotALogError(f"{source.name} has no CUDA or NVTX events; record with `nsys profile -t cuda,nvtx`")
        raise NotALogError(f"{source.name} is a SQLite file, but not an Nsight Systems export")

    tally, passed_over = _account(events)
    recording = Recording(
        "nsight",
        events.essentials() | {OTHER_OUTPUT: pa.nulls(0, pa.string())},
        features=[Feature.WAITS] if dependencies.states_every_wait(events) else [],
        tally=tally,
    )
    recording.report(_problems(recording, passed_over))
    recording.defer(["process", "thread", "track"], lambda _: events.hosts())
    recording.defer(["device", "stream"], lambda _: events.places)
    recording.defer(["bytes"], lambda _: events.read(bytes=dict.fromkeys((tables.MEMCPY, tables.MEMSET), "bytes")))
    recording.defer(["direction"], _directions)
    recording.defer(["args"], lambda _: {"args": arguments(events)})
    recording.defer(["launch"], lambda _: {"launch": dependencies.launches(events)})
    recording.defer(["deps"], lambda _: {"deps": dependencies.waits(events, recording)})
    recording.defer(["blocking"], _blocking)
    return [recording]


def _account(events: Events) -> tuple[dict[str, int], dict[str, int]]:
    """What became of the file's rows, and how many each unread table has."""
    database = events.database
    read = {activity.table: count for activity, count in zip(events.activities, events.counts, strict=True)}
    rest = {table: database.count(table) for table in database.tables if table not in read}
    records = rest.pop(tables.EVENT_RECORDS, 0)
    passed_over = {table: count for table, count in rest.items() if count and not tables.METADATA.fullmatch(table)}
    namings = database.count(tables.NVTX.table) - read[tables.NVTX.table] if tables.NVTX.table in read else 0
    unread = sum(passed_over.values())
    metadata = sum(rest.values()) - unread + namings
    return {"events": events.size, "event records": records, "metadata": metadata, "passed over": unread}, passed_over


def _problems(recording: Recording, passed_over: dict[str, int]) -> pa.Table:
    rows = []
    if passed_over:
        listed = ", ".join(f"{table} ({count:,})" for table, count in passed_over.items())
        rows.append(("info", f"passed over the rows of {listed}"))
    spans = ~recording.of_kind(Kind.MARKER) & (ints(recording["status"]) == Status.OK)
    if count := np.count_nonzero(spans & ~known(recording["dur"])):
        rows.append(("warning", f"events that end before they start, or have no start, have no duration: {count:,}"))
    return pa.table({"severity": [row[0] for row in rows], "message": [row[1] for row in rows]})


def _directions(recording: Recording) -> dict[str, Column]:
    names = recording["name"]
    words = pc.replace_substring_regex(names.dictionary, "^Memset$", "Memcpy memset")
    found = extract(words, r"^Memcpy (?P<direction>\w+)")["direction"].dictionary_encode()
    codes = np.where(recording.of_kind(Kind.COPY), np.append(ints(found), [-1])[ints(names)], -1)
    return {"direction": text(codes, found.dictionary)}


def _blocking(recording: Recording) -> dict[str, Column]:
    def named(pattern: str) -> Mask:
        return np.append(matches(recording["name"].dictionary, pattern), False)[ints(recording["name"])]

    waits = named("Synchronize|^cu(?:da)?Memcpy") & ~named("Async")
    # In spite of its name, an asynchronous copy into pageable memory returns only when it is done.
    calls = ints(recording["launch"])[named(r"^Memcpy DtoH .*Pageable\)$")]
    waits[calls[calls >= 0]] = True
    return {"blocking": nullable(waits, recording.of_kind(Kind.CALL))}
