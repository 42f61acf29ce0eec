"""The base tables that tell what was loaded: runs, their ranks, and the problems on the way."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from traceql.engine.runs import Run

_TEXT, _NUMBER = pa.string(), pa.int64()
_RUNS = {"run": _NUMBER, "label": _TEXT, "format": _TEXT, "files": pa.list_(_TEXT), "ranks": _NUMBER, "dur": _NUMBER}
_PROBLEMS = pa.schema({"line": _NUMBER, "severity": _TEXT, "message": _TEXT, "run": _NUMBER, "file": _TEXT})


def run_table(runs: Sequence[Run]) -> pa.Table:
    rows = [
        {
            "run": run.number,
            "label": run.label,
            "format": run.format,
            "files": list(dict.fromkeys(recording.file for recording in run.recordings)),
            "ranks": run.ranks,
            "dur": run.extent[1] - run.extent[0] if run.extent else None,
            "truncated": any(recording.truncated for recording in run.recordings),
        }
        for run in runs
    ]
    return pa.Table.from_pylist(rows, pa.schema({**_RUNS, "truncated": pa.bool_()}))


def rank_table(runs: Sequence[Run]) -> pa.Table:
    """What each recording's log records, for views that must tell "none" from "not recorded"."""
    rows = [
        {"run": run.number, "rank": recording.rank, "features": sorted(recording.features)}
        for run in runs
        for recording in run.recordings
    ]
    return pa.Table.from_pylist(rows, pa.schema({"run": _NUMBER, "rank": _NUMBER, "features": pa.list_(_TEXT)}))


def problem_table(runs: Sequence[Run], passed_over: Mapping[str, str]) -> pa.Table:
    parts = []
    for run in runs:
        for recording in run.recordings:
            if len(problems := recording["problems"]):
                places = [pa.repeat(value, len(problems)) for value in (run.number, recording.file)]
                own = problems.select(_PROBLEMS.names[:3]).sort_by("line").columns
                parts.append(pa.table([*own, *places], _PROBLEMS.names).cast(_PROBLEMS))
    others = [{"file": file, "severity": "info", "message": why} for file, why in passed_over.items()]
    return numbered(pa.concat_tables([*parts, pa.Table.from_pylist(others, _PROBLEMS)]))


def numbered(table: pa.Table) -> pa.Table:
    return table.append_column("id", pa.array(np.arange(len(table))))
