"""Passes over the model that every format shares. Each runs on first use."""

from traceql.derive import ancestry, basics, critical_path, deps, memory, nesting, races, sequence, steps, tensors
from traceql.model.recording import Pass, Recording

# A name that starts with `_` is a table that the files in views/ can select from.
PASSES: dict[str, Pass] = {
    "extent": basics.extent,
    "status": basics.status,
    "short_name": basics.short_names,
    "parent": nesting.parents,
    "self": nesting.self_time,
    "depth": ancestry.depths,
    "levels": ancestry.levels,
    "op": ancestry.nearest_ops,
    "compile": ancestry.compile_time,
    "device_time": ancestry.device_time,
    "self_device_time": ancestry.self_device_time,
    "epoch": steps.epochs,
    "step": steps.steps,
    "idle": steps.idle_time,
    "prev": sequence.neighbours,
    "next": sequence.neighbours,
    "_tensors": tensors.tensor_uses,
    "_deps": deps.dependencies,
    "_metrics": basics.metrics,
    "_critical_path": critical_path.critical_path,
    "_races": races.races,
    "_memory": memory.lifetimes,
}


def attach(recording: Recording) -> Recording:
    """Offer everything that can be derived and that the reader did not give."""
    for name, compute in PASSES.items():
        recording.defer([name], compute)
    return recording
