"""`args`: each pattern is written as JSON once, with holes, and the holes are filled for all events at once."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, ints, text
from traceql.readers.cudnn.bodies import Calls
from traceql.readers.cudnn.ranges import distinct_ranges, offsets_of, spread
from traceql.readers.cudnn.varying import Pointers, strings
from traceql.readers.parallel import in_order

_BATCH = 1 << 13  # events
# How JSON writes a `Size`, a size within other text, and the digits of a `Pointer`.
_HOLE = re.compile(r'(?<=[:,\[])"\\u0019(\d+)\\u0019"(?!:)|\\u0019(\d+)\\u0019|\\u001a(\d+)\\u001a')
_PIECE, _SIZE, _POINTER = range(3)


def arguments(calls: Calls) -> Column:
    pieces: dict[str, int] = {}
    plans = [
        _plan(json.dumps(p.plain(), ensure_ascii=False, separators=(",", ":"), default=str), pieces)
        for p in calls.patterns
    ]
    lengths = np.array([len(plan) for plan in plans], np.int64)
    sorts, places = np.array([step for plan in plans for step in plan], np.int32).reshape(-1, 2).T.copy()
    plan_starts = offsets_of(lengths)

    # One list of all words, and for each piece, size and pointer its position there.
    sizes, pointers = pa.array(calls.sizes).dictionary_encode(), pa.array(calls.pointers).dictionary_encode()
    words = [
        pa.array(pieces, pa.string()),
        sizes.dictionary.cast(pa.string()),
        _hexadecimal(pointers.dictionary.to_numpy()),
    ]
    all_words = pa.concat_arrays(words)
    positions = np.concatenate(
        [
            np.arange(len(pieces), dtype=np.int32),
            ints(sizes) + len(pieces),
            ints(pointers) + len(pieces) + len(words[1]),
        ]
    )

    keys = np.insert(ints(pointers), calls.pointer_starts[:-1], calls.call_of)
    codes, examples = distinct_ranges(keys, calls.pointer_starts + np.arange(len(calls.pointer_starts)))

    def fill(events: Ints) -> Column:
        call = calls.call_of[events]
        pattern = calls.pattern_of[call]
        counts = lengths[pattern]
        steps = spread(plan_starts[pattern], counts)
        bases = np.zeros((len(events), 3), np.int64)
        bases[:, _SIZE] = calls.size_starts[call] + len(pieces)
        bases[:, _POINTER] = calls.pointer_starts[events] + len(pieces) + len(sizes)
        base = bases.take(np.repeat(np.arange(0, bases.size, 3), counts) + sorts.take(steps))
        parts = all_words.take(positions.take(base + places.take(steps)))
        return pc.binary_join(
            pa.ListArray.from_arrays(offsets_of(counts).astype(np.int32), parts), pa.scalar("", pa.string())
        )

    def filled(events: Ints) -> Column:
        return pa.chunked_array(list(in_order(fill, np.split(events, range(_BATCH, len(events), _BATCH)))))

    # A dictionary is one array, which holds at most 2 GB, and is of no use where most events differ.
    if len(examples) * 2 < len(codes) and (distinct := filled(examples)).nbytes < 1 << 31:
        return text(codes, distinct.combine_chunks())
    return filled(np.arange(len(codes)))


def _plan(template: str, pieces: dict[str, int]) -> list[tuple[int, int]]:
    """The parts of a text in order, each as its sort and its place among those of that sort."""
    plan, start = [], 0
    for hole in _HOLE.finditer(template):
        plan.append((_PIECE, pieces.setdefault(template[start : hole.start()], len(pieces))))
        plan.append((_POINTER, int(hole[3])) if hole[3] else (_SIZE, int(hole[1] or hole[2])))
        start = hole.end()
    return [*plan, (_PIECE, pieces.setdefault(template[start:], len(pieces)))]


def _hexadecimal(values: Pointers) -> Column:
    digits = np.frombuffer(values.astype(">u8").tobytes().hex().encode(), np.uint8)
    return pc.ascii_ltrim(strings(np.arange(len(values) + 1) * 16, digits), "0")
