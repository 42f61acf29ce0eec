"""The tables of an export that hold events, and the numbers that they use."""

import re
from typing import NamedTuple

from traceql.model.schema import Kind


class Activity(NamedTuple):
    table: str
    kind: Kind
    cat: str
    name: tuple[str, ...] = ()  # the columns that give an event its name
    where: str = "1"


# Other NVTX rows give names to threads, categories and domains.
NVTX_MARKS = (34, 65)
_NVTX_RANGES = (59, 60, 70, 71)

NVTX = Activity("NVTX_EVENTS", Kind.ANNOTATION, "nvtx", ("textId",), f"eventType in {NVTX_MARKS + _NVTX_RANGES}")
RUNTIME = Activity("CUPTI_ACTIVITY_KIND_RUNTIME", Kind.CALL, "runtime", ("nameId",))
KERNEL = Activity("CUPTI_ACTIVITY_KIND_KERNEL", Kind.KERNEL, "kernel", ("demangledName", "shortName", "mangledName"))
GRAPH = Activity("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", Kind.KERNEL, "graph")
MEMCPY = Activity("CUPTI_ACTIVITY_KIND_MEMCPY", Kind.COPY, "memcpy", ("copyKind", "srcKind", "dstKind"))
MEMSET = Activity("CUPTI_ACTIVITY_KIND_MEMSET", Kind.COPY, "memset")
SYNC = Activity("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", Kind.SYNC, "synchronization", ("syncType",))
ON_HOST = (NVTX, RUNTIME)
ON_DEVICE = (KERNEL, GRAPH, MEMCPY, MEMSET, SYNC)
ACTIVITIES = ON_HOST + ON_DEVICE

STRINGS = "StringIds"
EVENT_RECORDS = "CUPTI_ACTIVITY_KIND_CUDA_EVENT"
METADATA = re.compile(
    r"StringIds|ThreadNames|PROCESSES|ProcessStreams|(?:ENUM|TARGET_INFO|(?:EXPORT_)?META_DATA|ANALYSIS|NVTX_PAYLOAD|sqlite).*"
)

NO_ID = 2**32 - 1  # CUPTI's "none" for a stream, an event or a device
EVENT_SYNC, STREAM_WAIT, STREAM_SYNC, CONTEXT_SYNC = 1, 2, 3, 4
SYNC_NAMES = {
    EVENT_SYNC: "Event Sync",
    STREAM_WAIT: "Stream Wait Event",
    STREAM_SYNC: "Stream Sync",
    CONTEXT_SYNC: "Context Sync",
}
# By copyKind. A CUDA array is device memory; the last three are unified memory's migrations.
_COPY_KINDS = "HtoD DtoH HtoD DtoH DtoD DtoD DtoD DtoD HtoH PtoP HtoD DtoH DtoD"
DIRECTIONS = dict(enumerate(_COPY_KINDS.split(), 1))
MEMORY_KINDS = ("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static")
