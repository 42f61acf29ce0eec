"""Events as Trace Event JSON, for Perfetto and other viewers.

Each run, rank and device is a process, each thread or stream a thread, and each dependency between two of the events
a flow. Times are exact: microseconds with three decimals.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from traceql.engine.database import Database
from traceql.formatting import counted
from traceql.output import exact
from traceql.output.lanes import lay_out
from traceql.result import Result

COLUMNS = (
    *("id", "run", "rank", "process", "process_name", "thread", "thread_name", "device", "stream", "parent"),
    *("name", "kind", "cat", "status", "start", "dur", "epoch", "step", "line", "args"),
)
_FOREVER = 2**62  # when an unfinished event finishes
_PROCESS = "run, rank, unclocked, on_device, device, process"

# An event with a stream is drawn on its device, and any other in its host process. Records of waits and mirrored
# annotations get threads of their own, or they would push a stream's work aside.
_PLACE = """
    create view placed as
    select * replace (if(stream is null, process, null) as process,
                      case when stream is null then thread when kind in ('sync', 'mirror') then kind end as thread,
                      if(stream is null, process_name, null) as process_name,
                      if(stream is null, thread_name, null) as thread_name,
                      if(stream is null, null, device) as device),
           stream is not null as on_device, start is null as unclocked
    from events
"""
_TO_LAY_OUT = f"""
    select id, coalesce(parent, -1) as parent, unclocked, coalesce(start, 0) as start,
           coalesce(dur, if(status = 'unfinished', {_FOREVER} - start, 0), 0) as dur,
           dense_rank() over (order by {_PROCESS}) as pid,
           dense_rank() over (order by {_PROCESS}, stream, thread) as track,
           row_number() over (partition by run, rank, unclocked order by id) - 1 as place,
           status = 'unfinished' or id in (select unnest([src, dst]) from deps) as alone
    from placed order by id
"""
# `until` is the last moment at which a viewer would tie a flow to the slice. No tid is also a pid, or a viewer would
# take that thread for the process's main one.
_NUMBER_THREADS = """
    create table layout as
    select *, max(pid) over () + dense_rank() over (order by track, lane) as tid,
           greatest(begin, least(finish, lead(begin) over along) - 1) as until
    from laid_out window along as (partition by track, lane order by begin, finish desc, id) order by id
"""
_THREADS = f"""
    select pid, tid, lane, {_PROCESS}, stream, thread,
           max(process_name) as process_name, max(thread_name) as thread_name
    from placed positional join layout group by all order by tid
"""
_MACROS = rf"""
    create macro micro(ns) as ns::decimal(22, 0) * 0.001;
    create macro spot(pid, tid, ns) as concat('"pid":', pid, ',"tid":', tid, ',"ts":', micro(ns));
    create macro members(args) as
        regexp_replace({exact.valid_json(exact.compact_json("args"))}, '^\{{("traceql":\{{[^}}]*\}},?)?', '');
"""
_SLICES = f"""
    select concat(
        e',\\n{{"name":', to_json(coalesce(name, kind)),
        ',"cat":', to_json(if($1, coalesce(cat, kind), 'traceql.' || kind)), ',', spot(pid, tid, begin),
        case when finish = {_FOREVER} then ',"ph":"B"'
             when unclocked or dur is not null then ',"ph":"X","dur":' || micro(finish - begin)
             else ',"ph":"i","s":"t"' end,
        ',"args":{{"traceql":',
        json_merge_patch('{{}}', to_json({{
            'id': placed.id, 'kind': kind, 'status': nullif(status, 'ok'), 'epoch': epoch, 'step': step, 'line': line
        }})),
        if(starts_with(said, '"') and starts_with(args, '{{'), ',' || said, '}}'), '}}')
    from (select *, members(args) as said from placed) as placed positional join layout
"""
# A flow cannot arrive before it leaves. The host starts to wait before the kernel that it waits for has begun, so
# there the flow arrives in the middle of the slice.
_ARROWS = """
    create table arrows as
    select deps.id, greatest(a.begin, b.begin) <= b.until as drawable,
           concat('"cat":"traceql","name":', to_json(kind), ',"id":', deps.id + 1, ',') as flow,
           spot(a.pid, a.tid, a.begin) as leaves, spot(b.pid, b.tid, greatest(a.begin, b.begin)) as arrives
    from deps join layout a on a.id = src join layout b on b.id = dst order by deps.id
"""
_FLOWS = """
    select concat(e',\\n{"ph":"s",', flow, leaves, e'},\\n{"ph":"f","bp":"e",', flow, arrives, '}')
    from arrows where drawable
"""


def trace_of(results: Iterable[Result], database: Database, note: Callable[[str], None]) -> Iterator[bytes]:
    """One trace of all the results' events, which have `COLUMNS`."""
    tables = [result.table() for result in results]
    yield b'{"displayTimeUnit":"ns","traceEvents":['
    if any(map(len, tables)):
        with exact.connect() as connection:
            _lay_out(connection, pa.concat_tables(tables), database)
            yield from _records(connection, database, note)
    else:
        note("there are no events, so the trace is empty")
    yield b"\n]}\n"


def _lay_out(connection: duckdb.DuckDBPyConnection, events: pa.Table, database: Database) -> None:
    connection.register("given", events)
    ids = pc.min_max(events["id"]).as_py()
    nearby = "select id, src, dst, kind from deps where dst between $1 and $2"
    connection.register("nearby", database.dataset.table(nearby, [ids["min"], ids["max"]]))
    connection.execute("create table events as select distinct on (id) * from given order by id")
    connection.execute(
        "create table deps as from nearby where src in (select id from events) and dst in (select id from events)"
    )
    connection.execute(_PLACE + ";" + _MACROS)
    table = connection.sql(_TO_LAY_OUT).to_arrow_table()
    columns = {name: table[name].to_numpy() for name in table.column_names}
    kept = {name: columns[name] for name in ("id", "pid", "track")}
    connection.register("laid_out", pa.table(kept | lay_out(columns)))
    connection.execute(_NUMBER_THREADS + ";" + _ARROWS)


def _records(connection: duckdb.DuckDBPyConnection, database: Database, note: Callable[[str], None]) -> Iterator[bytes]:
    threads = connection.sql(_THREADS).to_arrow_table().to_pylist()
    yield ",".join(f"\n{json.dumps(record)}" for record in _names(threads, database)).encode()

    # With its own categories, a piece of one PyTorch trace loads back as one. Pieces of several would have their
    # launches mixed up, since each numbers them afresh.
    logs = {(thread["run"], thread["rank"]) for thread in threads}
    as_recorded = len(logs) == 1 and database.runs[threads[0]["run"] - 1].format == "pytorch"
    for query, values in ((_SLICES, [as_recorded]), (_FLOWS, None)):
        for batch in connection.sql(query, params=values).to_arrow_reader(1 << 16):
            yield exact.json_safe(exact.joined(batch[0]))

    if any(thread["unclocked"] for thread in threads):
        note("events with no clock are laid out in log order, 1µs each; their times in the trace are not real")
    [(backwards,)] = connection.sql("select count(*) from arrows where not drawable").fetchall()
    if backwards:
        note(f"{counted(backwards, 'flow')} left out: by the log's clock, the source begins after its target")


def _names(threads: list[dict[str, Any]], database: Database) -> Iterator[dict[str, object]]:
    def record(name: str, thread: dict[str, Any], /, **args: object) -> dict[str, object]:
        return {"ph": "M", "name": name, "pid": thread["pid"], "tid": thread["tid"], "args": args}

    for thread in {thread["pid"]: thread for thread in threads}.values():
        parts = [
            f"run {thread['run']} ({database.runs[thread['run'] - 1].label})",
            thread["rank"] is not None and f"rank {thread['rank']}",
            thread["on_device"] and ("device" if thread["device"] is None else f"device {thread['device']}"),
            _called(thread["process_name"], thread["process"]),
            thread["unclocked"] and "no clock: in log order",
        ]
        yield record("process_name", thread, name=", ".join(part for part in parts if part))
        yield record("process_sort_index", thread, sort_index=thread["pid"])
    for thread in threads:
        stream = thread["on_device"] and f"stream {thread['stream']}"
        name = " ".join(part for part in (stream, _called(thread["thread_name"], thread["thread"])) if part) or "host"
        yield record("thread_name", thread, name=f"{name} (overlap {thread['lane']})" if thread["lane"] else name)


def _called(name: str | None, id: str | None) -> str | None:
    """Many threads can have one name, so the id stays unless the name has it."""
    return f"{name} ({id})" if name and id and id not in name.split() else name or id
