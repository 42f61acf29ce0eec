"""What ccv's NNC prints at its info and verbose levels: commands with their tensors, streams and signals."""

from functools import cache

import numpy as np

from traceql.model.flops import Work
from traceql.model.recording import Recording
from traceql.model.schema import Feature
from traceql.readers.ccv.arguments import arguments
from traceql.readers.ccv.commands import Commands
from traceql.readers.ccv.records import Form, Records, scan
from traceql.readers.ccv.signals import deps, states_every_wait
from traceql.readers.ccv.tensors import Tensors
from traceql.readers.ccv.work import work_columns
from traceql.readers.source import Source
from traceql.readers.text.deferring import defer_to_methods
from traceql.readers.text.problems import in_line_order, pass_over
from traceql.readers.text.scanning import scan_log
from traceql.readers.text.wrapping import by_rank


def read(source: Source) -> list[Recording]:
    table, other = scan_log(source, scan)
    ranks = [(rank, Records(own)) for rank, own in by_rank(table)]
    if not any(len(records.commands) for _, records in ranks):
        return []
    recordings = [_recording(Commands(records), rank) for rank, records in ranks]
    pass_over(recordings[0], other)
    return recordings


def _recording(commands: Commands, rank: int | None) -> Recording:
    counts = np.array([np.count_nonzero(commands.records.form == form) for form in Form])
    has_tensors = bool(counts[: Form.WAIT].any())
    features = {Feature.WAITS: states_every_wait(commands), Feature.BUFFERS: has_tensors, Feature.SAMPLES: has_tensors}
    recording = Recording(
        "ccv",
        {"kind": commands.kind(), "problems": in_line_order(commands.problems())},
        rank=rank,
        truncated=commands.truncated,
        features=[feature for feature, holds in features.items() if holds],
        tally={form.name.lower(): int(counts[form]) for form in Form},
    )
    defer_to_methods(recording, commands, ["name", "status", "line", "number", "parent"])
    if (commands.records.stream >= 0).any():
        defer_to_methods(recording, commands, ["stream"])
    if counts[Form.ALLOCATION]:
        defer_to_methods(recording, commands, ["allocations"])
    tensors = cache(lambda: Tensors(commands))
    recording.defer(["tensors"], lambda _: {"tensors": tensors().table()})
    recording.defer(["deps"], lambda _: {"deps": deps(commands)})
    recording.defer(["args"], lambda _: {"args": arguments(commands, tensors())})
    recording.defer(Work._fields, lambda _: work_columns(commands, tensors()))
    return recording
