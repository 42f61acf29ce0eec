"""The columns that come from parameters. Each distinct call is parsed once; its events differ only in addresses."""

import json
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, Mask, nullable
from traceql.model.flops import Work
from traceql.readers.cudnn import cublas_ops, cudnn_ops, graph_ops
from traceql.readers.cudnn.operands import Operation, countable
from traceql.readers.cudnn.parameters import Parameter, parse
from traceql.readers.cudnn.ranges import distinct_ranges, offsets_of, spread
from traceql.readers.cudnn.records import Records
from traceql.readers.cudnn.scan import Scan
from traceql.readers.cudnn.varying import Pointers

_HOLE = re.compile(r"\\u001a(\d+)\\u001a")  # a pointer's place, as JSON writes it


class _Calls(NamedTuple):
    """Some events, as the distinct calls that they make."""

    calls: list[Parameter]
    codes: Ints  # the call of each event
    pointers: Pointers  # the addresses, event after event
    starts: Ints  # where each event's begin


class Bodies:
    """`events` and `ends` are each event's record and return record, or -1."""

    def __init__(self, log: Scan, records: Records, events: Ints, ends: Ints, ops: Mask) -> None:
        self._log, self._records, self._events, self._ends = log, records, events, ends
        self._ops = np.flatnonzero(ops)

    def args(self) -> Column:
        calls, codes, pointers, starts = self._distinct(np.arange(len(self._events)))
        # A call's JSON has a hole for each pointer: pieces of text alternate with the pointers' places.
        parts = [_HOLE.split(json.dumps(call.plain(), ensure_ascii=False, separators=(",", ":"))) for call in calls]
        holes = np.array([len(part) // 2 for part in parts])
        places = np.array([int(place) for part in parts for place in part[1::2]], np.int64)
        pieces = pa.array([piece for part in parts for piece in part[::2]], pa.large_string())

        counts = holes[codes]
        addresses = pointers[np.repeat(starts, counts) + places[spread(offsets_of(holes)[codes], counts)]]
        firsts = offsets_of(counts)
        keys = np.insert(addresses, firsts[:-1], codes.astype(np.uint64))
        rows, examples = distinct_ranges(keys, firsts + np.arange(len(firsts)))

        codes, counts = codes[examples], counts[examples]
        unique = pa.array(addresses[spread(firsts[examples], counts)]).dictionary_encode()
        offsets = offsets_of(2 * counts + 1)
        is_address = spread(np.zeros_like(counts), 2 * counts + 1) % 2 == 1
        order = np.empty(offsets[-1], np.int64)
        order[~is_address] = spread(offsets_of(holes + 1)[codes], counts + 1)
        order[is_address] = unique.indices.to_numpy() + len(pieces)
        texts = pa.concat_arrays([pieces, _hexadecimal(unique.dictionary.to_numpy())]).take(order)
        joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, texts), pa.scalar("", pa.large_string()))
        return pa.DictionaryArray.from_arrays(rows, joined.cast(pa.string()) if joined.nbytes < 1 << 31 else joined)

    def tensors(self) -> pa.Table:
        (_, codes, pointers, starts), operations = self._operations
        rows = [
            (role, slot, operand)
            for operation in operations
            for role in ("in", "out")
            for slot, operand in enumerate(operand for operand in operation.operands if operand.role == role)
        ]
        sizes = np.array([len(operation.operands) for operation in operations], np.int64)
        counts = sizes[codes]
        picked = spread(offsets_of(sizes)[codes], counts)
        places = np.array([operand.pointer for *_, operand in rows], np.int64)

        def words(field: str) -> Column:
            return pa.array([getattr(row[2], field) for row in rows], pa.string()).dictionary_encode().take(picked)

        return pa.table(
            {
                "op": np.repeat(self._ops, counts),
                "slot": np.array([slot for _, slot, _ in rows], np.int64)[picked],
                "shape": pa.array([operand.shape for *_, operand in rows], pa.list_(pa.int64())).take(picked),
                "address": pointers[np.repeat(starts, counts) + places[picked]],
                **{field: words(field) for field in ("role", "name", "dtype")},
            }
        )

    def work(self) -> dict[str, Column]:
        calls, operations = self._operations
        works = [countable(operation.work) for operation in operations]
        codes = np.full(len(self._events), -1)
        codes[self._ops] = calls.codes
        picked = nullable(codes, codes >= 0)
        return {
            name: pa.array([work and getattr(work, name) for work in works], pa.int64()).take(picked)
            for name in Work._fields
        }

    @cached_property
    def _operations(self) -> tuple[_Calls, list[Operation]]:
        calls = self._distinct(self._ops)
        return calls, [_interpret(call) for call in calls.calls]

    def _distinct(self, rows: Ints) -> _Calls:
        log, records = self._log, self._records
        pairs = np.column_stack([self._events[rows], self._ends[rows]]).ravel()
        lengths = np.append(np.diff(records.offsets), 0)[pairs]
        lines = records.body[spread(records.offsets[pairs], lengths)]
        texts = log.codes[lines]
        offsets = offsets_of(lengths)[::2]
        codes, examples = distinct_ranges(texts, offsets)

        pointing = np.flatnonzero((log.pointer_counts > 0)[texts])
        counts = log.pointer_counts[texts[pointing]]
        pointers = log.pointers[spread(np.searchsorted(log.pointer_lines, lines[pointing]), counts)]
        starts = offsets_of(counts)[np.searchsorted(pointing, offsets[:-1])]

        names = records.name.words.take(records.name.codes[self._events[rows[examples]]]).to_pylist()
        strings = log.texts.to_pylist()
        calls = [
            parse(name, [strings[code] for code in texts[offsets[example] : offsets[example + 1]].tolist()])
            for name, example in zip(names, examples, strict=True)
        ]
        return _Calls(calls, codes, pointers, starts)


def _interpret(call: Parameter) -> Operation:
    if call.type == "Lt":
        return cublas_ops.light(call)
    if call.name.startswith("cublas"):
        return cublas_ops.classic(call)
    return graph_ops.execute(call) if "Backend" in call.name else cudnn_ops.classic(call)


def _hexadecimal(values: Pointers) -> Column:
    digits = pa.py_buffer(values.astype(">u8").tobytes().hex().encode())
    padded = pa.LargeStringArray.from_buffers(len(values), pa.py_buffer(np.arange(len(values) + 1) * 16), digits)
    return pc.ascii_ltrim(padded, "0")
