"""Compilation by torch.compile, in a profile or in the events of its own log."""

import numpy as np

from traceql.model.columns import Column, Ints, Mask
from traceql.model.schema import Feature, Kind
from traceql.readers.trace_event.matching import enclosing, pick
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import Labels

_CALL = "dynamo"  # what recent versions call the event around the compilation of one frame
_COMPILING = r" \(dynamo_timed\)$|^(entire_frame_compile|entire_backward_compile|backend_compile|inductor_compile)$"
_COMPILED = "^(TorchDynamo Cache Lookup|Torch-Compiled Region|CompiledFunction)"


def recognises(trace: Trace) -> bool:
    return bool(trace.cat.matching("^dynamo_timed$").any())


def interpret(trace: Trace) -> None:
    on_host = trace.spans & trace.on_host
    compiling = on_host & (trace.name.matching(_COMPILING) | trace.cat.matching("^dynamo_timed$"))
    if compiling.any() or trace.name.matching(_COMPILED).any():
        trace.features.add(Feature.COMPILES)
    if not compiling.any():
        return
    trace.kind[compiling] = Kind.COMPILE
    trace.kind[on_host & trace.name.matching(f"^{_CALL}$")] = Kind.OP
    # Where no op stands around a compilation, the call that compiled gets the one that newer versions would write.
    compiles = trace.of_kind(Kind.COMPILE)
    compiles = compiles[np.lexsort((-trace.end(compiles), trace.clock[compiles], trace.track(compiles)))]
    outermost = compiles[_first_of_nest(trace, compiles)]
    trace.wrap(outermost[~within(trace, outermost, trace.of_kind(Kind.OP))], _CALL, Kind.OP)
    trace.defer(["cache"], lambda _: _caches(trace))


def _first_of_nest(trace: Trace, ordered: Ints) -> Mask:
    first = np.ones(len(ordered), np.bool_)
    for events in np.split(np.arange(len(ordered)), np.flatnonzero(np.diff(trace.track(ordered))) + 1):
        ends = trace.limit(ordered[events])
        first[events[1:]] = ends[1:] > np.maximum.accumulate(ends)[:-1]
    return first


def _around(trace: Trace, events: Ints, others: Ints) -> Ints:
    """The innermost of `others` on the same track that is running when each event starts."""
    others = others[np.argsort(-trace.limit(others), kind="stable")]
    found = enclosing(
        trace.track(others), trace.clock[others], trace.limit(others) - 1, trace.track(events), trace.clock[events]
    )
    return pick(others, found)


def within(trace: Trace, events: Ints, others: Ints) -> Mask:
    """Whether each event starts and ends inside one of `others`, on the same track."""
    around = _around(trace, events, others)
    return (around >= 0) & (trace.limit(around) >= trace.limit(events))


def _caches(trace: Trace) -> dict[str, Column]:
    """A compile event's own `cache_state`, which its end may carry; else that of an instant directly inside it."""
    compiles = trace.of_kind(Kind.COMPILE)
    words = trace.name.extract("^(?:fx_graph|autograd)_cache_(?P<state>hit|miss)$")
    instants = np.flatnonzero(words.codes >= 0)
    around = _around(trace, instants, compiles)
    codes = np.full(trace.size, -1)
    codes[around[around >= 0]] = words.codes[instants[around >= 0]]

    rows = np.where(trace.ends[compiles] >= 0, trace.ends[compiles], trace.rows[compiles])
    order = np.argsort(rows)
    stated = trace.records.labels(rows[order], "cache_state")[np.argsort(order)].extract("^(?P<state>hit|miss)$")
    return {"cache": trace.text_column(compiles, stated.where(stated.codes >= 0, Labels(codes[compiles], words.words)))}
