"""Log bytes in, model tables out. A reader is a module with `read(source) -> list[Recording]`, one for each run."""

import re
from contextlib import closing
from importlib import import_module
from typing import NamedTuple

import pyarrow as pa

from traceql.errors import LogError, NotALogError
from traceql.model.recording import Recording
from traceql.readers.source import Source


class Format(NamedTuple):
    title: str
    signature: bytes  # a pattern that only this format holds, found however its lines are wrapped


# The key is the reader's module and the value of --reader.
FORMATS = {
    "trace_event": Format("Trace Event JSON", rb'"traceEvents"\s*:|"ph"\s*:\s*"\w"'),
    "nsight": Format("Nsight Systems SQLite", rb"\ASQLite format 3\x00"),
    "exla": Format("EXLA / Axon", rb"\] +(?:EXLA |Axon[. ]|XLA service )|Batch: \d+, "),
    "cudnn": Format("cuDNN and cuBLAS", rb"(?:[Cc]uDNN|cuBLAS) \(v[\d. ]+\) function |\[cublasLt\]\[|\[HIPBLASLT\]\["),
    "ccv": Format("ccv NNC", rb"CCV_NNC_\w+(?: \[\d+\])?: \[\d+\] -> \["),
    "singa": Format("SINGA", rb"EnterEXEC|EnterBuffStart, \d"),
}
READABLE = "TraceQL reads " + ", ".join(format.title for format in FORMATS.values()) + "; plain or compressed."

_SCAN_SIZE = 64 << 10
_LONGEST_SIGNATURE = 256


def recognise(source: Source) -> str:
    """The format whose signature comes first, however much other output stands before it."""
    window = b""
    with closing(Source(source.path, source.name).chunks(_SCAN_SIZE)) as chunks:  # type: ignore[type-var]
        for chunk in chunks:
            window = window[-_LONGEST_SIGNATURE:] + chunk
            found = {name: re.search(format.signature, window) for name, format in FORMATS.items()}
            if places := {name: match.start() for name, match in found.items() if match}:
                return min(places, key=places.__getitem__)
    raise NotALogError(f"{source.name} {'is not in a format that is known' if window else 'is empty'}. {READABLE}")


def read(source: Source, reader: str | None = None) -> list[Recording]:
    """The runs in one file."""
    if reader is not None and reader not in FORMATS:
        raise LogError(f"there is no reader called {reader}; the readers are {', '.join(FORMATS)}")
    reader = reader or recognise(source)
    recordings: list[Recording] = import_module(f"traceql.readers.{reader}").read(source)
    if not recordings:
        raise NotALogError(f"{source.name} holds no {FORMATS[reader].title} records. {READABLE}")
    for recording in recordings:
        recording.file = source.name
    if source.damage:
        recordings[-1].truncated = True
        recordings[-1].report(pa.table({"severity": ["error"], "message": [source.damage]}))
    return recordings
