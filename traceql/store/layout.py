"""The store format. Users keep stores, so a change to anything in this file needs a new version and a migration.

STORE/traceql-store.json                        {"version": 1}
STORE/imports/000001/import.json                what one import added, in order
STORE/imports/000001/DIGEST/events.parquet      one folder for each log, named by its content
"""

import json
from pathlib import Path
from typing import Any, TypedDict

import pyarrow as pa

from traceql.errors import LogError
from traceql.files import STORE_MARKER

VERSION = 1
IMPORTS = "imports"
MANIFEST = "import.json"

_INT, _LINK, _TEXT, _FLAG, _ADDRESS = pa.int64(), pa.int32(), pa.string(), pa.bool_(), pa.uint64()
# Each file also starts with `recording` (text) and `rank`, and `events` with `id`, which is what links refer to.
SCHEMAS = {
    "events": pa.schema(
        dict.fromkeys(("name", "kind", "cat", "status", "direction", "cache", "args"), _TEXT)
        | dict.fromkeys(("process", "thread", "process_name", "thread_name"), _TEXT)
        | dict.fromkeys(("line", "number", "clock", "dur", "self", "compile", "device_time", "self_device_time"), _INT)
        | dict.fromkeys(("epoch", "step", "device", "stream", "depth", "bytes", "flops", "m", "n", "k"), _INT)
        | dict.fromkeys(("parent", "op", "launch", "track"), _LINK)
        | {"blocking": _FLAG}
    ),
    "tensors": pa.schema(
        {"op": _LINK, "role": _TEXT, "slot": _INT, "name": _TEXT, "shape": pa.list_(_INT), "dtype": _TEXT}
        | {"address": _ADDRESS, "values": pa.list_(pa.float64()), "producer": _LINK}
        | {"slots": _INT, "elements": _INT, "bytes": _INT, "has_nan": _FLAG, "has_inf": _FLAG}
    ),
    "deps": pa.schema({"src": _LINK, "dst": _LINK, "kind": _TEXT, "signal": _INT, "inferred": _FLAG}),
    "metrics": pa.schema({"name": _TEXT, "value": pa.float64(), "clock": _INT, "epoch": _INT, "step": _INT}),
    "allocations": pa.schema({"event": _LINK, "bytes": _INT, "address": _ADDRESS, "device": _INT, "in_use": _INT}),
    "problems": pa.schema({"line": _INT, "severity": _TEXT, "message": _TEXT}),
}
FREE_TEXT = ("args", "message")  # all other text has few distinct values, and is read as a dictionary


class Stretch(TypedDict):
    """A recording's part of a Parquet file."""

    rows: int
    first_group: int
    groups: int


class RecordingEntry(TypedDict):
    format: str
    rank: int | None
    truncated: bool
    features: list[str]
    tally: dict[str, int]
    extent: list[int] | None
    has: list[str]  # the event columns and tables that the log has; the others are all NULL or empty
    tables: dict[str, Stretch]


class LogEntry(TypedDict):
    file: str
    digest: str  # of the content, decompressed; also the name of its folder
    recordings: list[RecordingEntry]


class Manifest(TypedDict):
    logs: list[LogEntry]
    passed_over: dict[str, str]


def read_manifests(store: Path) -> dict[Path, Manifest]:
    """Each import's folder and manifest, oldest first."""
    marker = _read_json(store, store / STORE_MARKER)
    version = marker.get("version") if isinstance(marker, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(store, f"{STORE_MARKER} gives no version")
    if version > VERSION:
        raise LogError(
            f"{store} is a version {version} store, and this TraceQL reads up to version {VERSION}; upgrade TraceQL"
        )
    folders = sorted(
        (folder for folder in store.glob(f"{IMPORTS}/*") if folder.name.isdecimal()),
        key=lambda folder: int(folder.name),
    )
    return {folder: _read_json(store, folder / MANIFEST) for folder in folders}


def _read_json(store: Path, path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(store, f"cannot read {path.relative_to(store)}: {getattr(error, 'strerror', error)}") from None


def damaged(store: Path, why: str) -> LogError:
    return LogError(f"the store {store} is damaged: {why}")
