"""Write a simulated two-GPU job as a Nsight Systems SQLite export."""

import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

from . import simulation
from .host import Call, Step, Work

_RANKS = 2
_PUSH_POP_RANGE = 59
_HOST_TO_DEVICE = 1
_PINNED, _DEVICE = 1, 2
_STREAM_WAIT, _STREAM_SYNC = 2, 3
_NO_EVENT = 2**32 - 1
_FIXED_ROWS: dict[str, list[tuple[object, ...]]] = {
    "META_DATA_EXPORT": [("EXPORT_PRODUCT_NAME", "NVIDIA Nsight Systems"), ("EXPORT_SCHEMA_VERSION", "3.25.0")],
    "TARGET_INFO_SESSION_START_TIME": [(1772443800 * 10**9, "2026-03-02T09:30:00", "2026-03-02T09:30:00", 0)],
    "ENUM_NSYS_EVENT_TYPE": [(_PUSH_POP_RANGE, "NvtxPushPopRange", "NvtxPushPopRange")],
    "ENUM_CUDA_MEMCPY_OPER": [(_HOST_TO_DEVICE, "CUDA_MEMCPY_KIND_HTOD", "Host-to-Device")],
    "ENUM_CUDA_MEM_KIND": [
        (_PINNED, "CUDA_MEMOPR_MEMORY_KIND_PINNED", "Pinned"),
        (_DEVICE, "CUDA_MEMOPR_MEMORY_KIND_DEVICE", "Device"),
    ],
    "ENUM_CUPTI_SYNC_TYPE": [
        (_STREAM_WAIT, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT", "Stream wait sync"),
        (_STREAM_SYNC, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE", "Stream sync"),
    ],
}
_KERNEL_SETTINGS = {
    **dict.fromkeys(("gridY", "gridZ", "blockY", "blockZ", "launchType", "cacheConfig"), 1),
    **dict.fromkeys(("staticSharedMemory", "dynamicSharedMemory", "localMemoryPerThread", "localMemoryTotal"), 0),
    "gridX": 132,
    "blockX": 256,
    "registersPerThread": 96,
    "tensorSizeMinusOneElements": "[]",
}


def write(path: Path, size: int) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = OFF")
        database.executescript(Path(__file__).with_name("nsight_schema.sql").read_text())
        for table, rows in _FIXED_ROWS.items():
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        strings: dict[str, int] = {}
        processes = [_Process(database, strings, rank) for rank in range(_RANKS)]
        for steps in simulation.simulate(Random(0), _RANKS):
            for process, step in zip(processes, steps, strict=True):
                process.add(step)
            pages = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            if pages.fetchone()[0] >= size:
                break
        database.executemany("INSERT INTO StringIds (value, id) VALUES (?, ?)", strings.items())
        database.commit()


class _Process:
    def __init__(self, database: sqlite3.Connection, strings: dict[str, int], device: int) -> None:
        self._database = database
        self._strings = strings
        self._device = device
        self._ops = 0
        pid = 4100 + device
        # Global ids pack the machine, the process and the thread into fields of 24 bits.
        self._pid = 1 << 48 | pid << 24
        self._tid = self._pid | pid
        self._insert("PROCESSES", globalPid=self._pid, pid=pid, name="python")
        self._insert("ThreadNames", nameId=self._string("python"), priority=20, globalTid=self._tid)

    def add(self, step: Step) -> None:
        for span in step.ranges:
            self._ops += 1
            text = f"{span.name}, op_id = {self._ops}" if span.kind == "op" else span.name
            when = {"start": span.start, "end": span.end, "globalTid": self._tid}
            self._insert("NVTX_EVENTS", **when, eventType=_PUSH_POP_RANGE, text=text, domainId=0)
        for call in step.calls:
            when = {"start": call.start, "end": call.end, "globalTid": self._tid, "correlationId": call.correlation}
            name = self._string(f"{call.name}_v7000")
            self._insert("CUPTI_ACTIVITY_KIND_RUNTIME", **when, eventClass=0, nameId=name, returnValue=0)
            if call.work:
                self._add_work(call, call.work)

    def _add_work(self, call: Call, work: Work) -> None:
        place = {"deviceId": self._device, "contextId": 1, "globalPid": self._pid}
        row = {**place, "streamId": work.stream, "correlationId": call.correlation}
        row |= {"start": work.start, "end": work.end}
        if work.kind == "kernel":
            short = work.name.removeprefix("void ").split("(")[0].split("<")[0]
            names = {"demangledName": self._string(work.name), "shortName": self._string(short)}
            self._insert("CUPTI_ACTIVITY_KIND_KERNEL", **row, **names, **_KERNEL_SETTINGS, gridId=call.correlation)
        elif work.kind == "copy":
            kinds = {"copyKind": _HOST_TO_DEVICE, "srcKind": _PINNED, "dstKind": _DEVICE}
            self._insert("CUPTI_ACTIVITY_KIND_MEMCPY", **row, **kinds, bytes=work.size)
        elif work.waits_for:
            stream, record = work.waits_for
            event = {"eventId": stream, "eventSyncId": record}
            self._insert("CUPTI_ACTIVITY_KIND_CUDA_EVENT", **place, **event, streamId=stream, correlationId=record)
            self._insert("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", **row, **event, syncType=_STREAM_WAIT)
        else:
            self._insert("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", **row, syncType=_STREAM_SYNC, eventId=_NO_EVENT)

    def _string(self, value: str) -> int:
        return self._strings.setdefault(value, len(self._strings))

    def _insert(self, table: str, **row: object) -> None:
        statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        self._database.execute(statement, tuple(row.values()))
