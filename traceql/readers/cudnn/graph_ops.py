"""The tensors and arithmetic of `cudnnBackendExecute`: its plan has the shapes, its variant pack the addresses."""

import re

from traceql.model import flops
from traceql.readers.cudnn.operands import Operand, Operation, Term, convolution, dtype_of, product, sizes
from traceql.readers.cudnn.parameters import Parameter, Pointer

_TENSOR = "CUDNN_BACKEND_TENSOR_DESCRIPTOR"
# The first row whose operation matches says which of its tensors are written.
_WRITTEN = [
    ("BACKWARD_FILTER", "dw|w"),
    ("BACKWARD_DATA", "dx|x"),
    ("BACKWARD|BWD", "dx|dscale|dbias|dq|dk|dv|dsink"),
    ("MATMUL", "c"),
    ("", "y|dx|o|out.*|stats|mean|invVariance|sum|sqsum|idx"),
]


def execute(call: Parameter) -> Operation:
    nodes = [node for node in call.descendants() if node.operation]
    addresses = {entry.name: entry.value for entry in call["variantPack"]}
    operands: dict[tuple[str, int], Operand] = {}
    for node in nodes:
        written = next(tensors for operation, tensors in _WRITTEN if re.search(operation, node.type))
        if node["fmode"].value == 0:  # a normalisation for inference is given its statistics
            written = "y"
        for tensor in node:
            pointer = addresses.get(f"Uid={tensor['uid'].value}")
            if tensor.type == _TENSOR and isinstance(pointer, Pointer) and not _is_bodiless(tensor):
                name = tensor.name.removesuffix("Desc")
                roles = ["in"]
                if re.fullmatch(written, name, re.I):
                    roles = ["out"] if node["beta"].value in (None, 0) else ["in", "out"]
                shape, dtype = sizes(tensor["dimA"].value), dtype_of(tensor["type"].value)
                for role in roles:
                    operands.setdefault((role, pointer.place), Operand(role, name, shape, dtype, pointer.place))
    return Operation(list(operands.values()), [term for node in nodes for term in _terms(node)])


def _is_bodiless(tensor: Parameter) -> bool:
    """A scalar on the host, or a result that never leaves the kernel."""
    return tensor["isByVal"].value is True or tensor["isVirtual"].value is True


def _terms(node: Parameter) -> list[Term]:
    shapes = {tensor.name.lower().removesuffix("desc"): sizes(tensor["dimA"].value) for tensor in node}
    if "CONVOLUTION" in node.type:
        return convolution(shapes.get("y") or shapes.get("dy"), shapes.get("w") or shapes.get("dw"))
    if "MATMUL" in node.type and (a := shapes.get("a")) and (c := shapes.get("c")) and len(c) > 1:
        return product(c[-2], c[-1], a[-1], c[:-2])
    if "SDPA" in node.type and (q := shapes.get("q")) and (v := shapes.get("v")) and len(q) == len(v) == 4:
        return [Term(_attention, (q, v, "BWD" in node.type))]
    return []


def _attention(q: list[int], v: list[int], backward: bool) -> flops.Work:
    """Both are batch, heads, length, width. The backward pass redoes the scores, and has two products for each."""
    key_width, value_width = (3 * q[3], 2 * v[3]) if backward else (q[3], v[3])
    return flops.attention(q[0] * q[1], q[2], v[2], key_width, value_width)
