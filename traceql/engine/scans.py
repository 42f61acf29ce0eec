"""The base tables that the files in views/ select from: each recording's rows, placed among those of all the runs."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.derive import PASSES, attach
from traceql.engine.runs import Run
from traceql.model.columns import Column, coded
from traceql.model.recording import Recording
from traceql.model.schema import EVENTS, LINK, Kind

BATCH_ROWS = 1 << 16  # DuckDB gives each batch to one thread
PLACED = ("id", "run", "rank", "start", "end")  # depend on what else is loaded, so no recording holds them
EVENT_COLUMNS = frozenset(
    {*EVENTS.names, *PLACED, *(name for name in PASSES if name[0] != "_")} - {"track", "extent", "levels"}
)
TABLES = frozenset(name for name in PASSES if name[0] == "_")


def events(runs: Sequence[Run], columns: Collection[str]) -> pa.Table:
    """These columns of all events. Any name that is not placed is asked of the recordings."""
    parts = (
        _placed(run, recording, first, first, recording.size, recording.__getitem__, columns)
        for run, recording, first in _members(runs)
    )
    return _batched(list(parts))


def derived(runs: Sequence[Run], name: str) -> pa.Table:
    """One of `TABLES`, whole."""
    parts, rows = [], 0
    for run, recording, first in _members(runs):
        table = recording[name]
        placed = {"id", "run", "rank"} - set(table.column_names)
        placed |= (
            {"start", "end"} if "dur" in table.column_names else {"start"} if "clock" in table.column_names else set()
        )
        parts.append(
            _placed(
                run,
                recording,
                first,
                rows,
                len(table),
                table.column,
                [*sorted(placed), *table.column_names],
                table.column_names,
            )
        )
        rows += len(table)
    return _batched(parts)


def _members(runs: Sequence[Run]) -> Iterator[tuple[Run, Recording, int]]:
    """With nothing loaded there is one empty recording, so that every table still has its columns."""
    for run in runs or [Run(1, "", (attach(Recording("", {"kind": coded(np.empty(0, np.int8), Kind)})),), (0,))]:
        yield from ((run, recording, first) for recording, first in zip(run.recordings, run.first_ids, strict=True))


def _placed(
    run: Run,
    recording: Recording,
    first_event: int,
    first_row: int,
    size: int,
    get: Callable[[str], Column],
    columns: Collection[str],
    own: Collection[str] = (),
) -> pa.Table:
    def column(name: str) -> Column:
        match "" if name in own else name:
            case "id":
                return pa.array(np.arange(first_row, first_row + size))
            case "run" | "rank":
                return pa.repeat(pa.scalar(run.number if name == "run" else recording.rank, pa.int64()), size)
            case "start":
                return pc.subtract(get("clock"), run.origin)
            case "end":
                return pc.add(column("start"), get("dur"))
        values = get(name)
        if values.type == LINK:
            return pc.add(values.cast(pa.int64()), first_event)
        return _as_text(values) if name == "args" else values

    return pa.table({name: column(name) for name in columns})


def _as_text(args: Column) -> Column:
    """Some readers keep `args` dictionary-encoded and some do not, but the table has one type."""
    if args.type == pa.string():
        return args
    slices = pa.table([args], ["args"]).to_batches(4096)  # small, so that none outgrows a string array's 2 GiB
    return pa.chunked_array([batch[0].cast(pa.string()) for batch in slices], pa.string())


def _batched(parts: Sequence[pa.Table]) -> pa.Table:
    table = pa.concat_tables(parts)
    return pa.Table.from_batches(table.to_batches(BATCH_ROWS), table.schema)


def run_table(runs: Sequence[Run]) -> pa.Table:
    rows = [
        {
            "run": run.number,
            "label": run.label,
            "format": run.format,
            "files": [recording.file for recording in run.recordings],
            "ranks": run.ranks,
            "dur": run.extent[1] - run.extent[0] if run.extent else None,
            "truncated": any(recording.truncated for recording in run.recordings),
        }
        for run in runs
    ]
    return _from_rows(
        rows,
        run=pa.int64(),
        label=pa.string(),
        format=pa.string(),
        files=pa.list_(pa.string()),
        ranks=pa.int64(),
        dur=pa.int64(),
        truncated=pa.bool_(),
    )


def rank_table(runs: Sequence[Run]) -> pa.Table:
    """What each recording's log records, for views that must tell "none" from "not recorded"."""
    rows = [
        {"run": run.number, "rank": recording.rank, "features": sorted(recording.features)}
        for run in runs
        for recording in run.recordings
    ]
    return _from_rows(rows, run=pa.int64(), rank=pa.int64(), features=pa.list_(pa.string()))


def problem_table(runs: Sequence[Run], passed_over: Mapping[str, str]) -> pa.Table:
    rows = [{"file": file, "severity": "info", "message": why} for file, why in passed_over.items()]
    others = _from_rows(
        rows, line=pa.int64(), severity=pa.string(), message=pa.string(), run=pa.int64(), file=pa.string()
    )
    parts = []
    for run, recording, _ in _members(runs):
        problems = recording["problems"].select(["line", "severity", "message"]).sort_by("line")
        problems = problems.append_column("run", pa.repeat(run.number, len(problems)))
        parts.append(problems.append_column("file", pa.repeat(recording.file, len(problems))).cast(others.schema))
    return numbered(pa.concat_tables([*parts, others]))


def numbered(table: pa.Table) -> pa.Table:
    return table.append_column("id", pa.array(np.arange(len(table))))


def _from_rows(rows: list[dict], **types: pa.DataType) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(types))
