"""The `args` column: all that the log said about an event beyond its name, place and time."""

import json
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from traceql.model.columns import Column, Ints, whole
from traceql.readers.trace_event.forms import Form
from traceql.readers.trace_event.records import Batch, Records
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import parsed

# Python writes half a surrogate pair for an odd byte in a path, and DuckDB refuses that. It loses its backslash.
_ESCAPE = r"(?i)(\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\(ud[89a-f]\w\w)|(\\.)"


def args_column(trace: Trace) -> Column:
    args = _objects(trace.records, trace.rows)
    begins = np.flatnonzero(trace.ends >= 0)
    if not len(begins):
        return args
    ends = np.unique(trace.ends[begins])
    later = _objects(trace.records, ends).take(np.searchsorted(ends, trace.ends[begins]))
    begins, later = begins[later.is_valid().to_numpy()], later.drop_null()
    # No JSON text holds a NUL, so it can join the two for the sake of merging each distinct pair once.
    pairs = whole(pc.binary_join_element_wise(args.take(begins).fill_null("{}"), later, "\0")).dictionary_encode()
    merged = pa.array([_merge(*pair.split("\0")) for pair in pairs.dictionary.to_pylist()], pa.string())
    order = np.arange(trace.size)
    order[begins] = trace.size + pairs.indices.to_numpy()
    return pa.chunked_array([*args.chunks, merged]).take(order)


def _merge(begin: str, end: str) -> str:
    return json.dumps((parsed(begin) or {}) | (parsed(end) or {}))


def _objects(records: Records, rows: Ints) -> Column:
    return pa.chunked_array(list(records.map(_object, rows)), pa.string())


def _said(place: int, form: Form) -> tuple[int, int]:
    return form.said[place] if place < len(form.said) else (0, 0)


def _object(batch: Batch) -> Column:
    """The members of `args`, and then the record's other members, such as `attr` or `id`; NULL if there are none."""
    count = max(1, *(len(form.said) for form in batch.forms))
    parts = [batch.cut(partial(_said, place)) for place in range(count)]
    joined = parts[0]
    for part in parts[1:]:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, part, ", "), joined, part)
    if any(form.may_have_surrogates for form in batch.forms):
        joined = pc.replace_substring_regex(joined, _ESCAPE, r"\1\2\3")
    return pc.binary_join_element_wise("{", joined, "}", "")
