"""The tensors and arithmetic of cuDNN's classic calls. The log gives no roles: they follow from the names."""

import re
from math import prod

from traceql.model import flops
from traceql.readers.cudnn.operands import Operand, Operation, Shape, Term, convolution, dtype_of, product, sizes
from traceql.readers.cudnn.parameters import Parameter, Pointer

# Pointers that no descriptor describes.
_UNDESCRIBED = re.compile(
    r"work_?space|reserve|states|te?mp|indices|devSeq|d?weight|value$|d?grid|col|alpha|beta", re.I
)
_STATISTIC = re.compile(r"mean|var|scale|bias", re.I)
_UPDATED = re.compile(r"srcDest|resultRunning|running", re.I)
# The first row whose function matches says which of its pointers are written. Names vary with the version:
# `x` or `src`, `dx` or `destDiff`.
_WRITTEN = [
    ("BackwardFilter|BackwardWeights", r"dw|grad"),
    ("BackwardBias", r"db|dest"),
    ("Backward", r"dx|dz|dhx|dcx|grad|de?st.*Diff|dBn|dNorm|result|dqueries|dkeys|dvalues|dMeans"),
    ("Tensor", r"y|de?st|c$"),
    ("", r"y|de?st|hy|cy|out|result|save|costs|gradients|reordered"),
]


def classic(call: Parameter) -> Operation:
    written = re.compile(next(pointers for function, pointers in _WRITTEN if re.search(function, call.name)), re.I)
    blends = call["beta"].value not in (None, 0) or call["betaDataDiff"].value not in (None, 0)
    operands = []
    for pointer, descriptor in _described_pointers(call):
        if not isinstance(pointer.value, Pointer):
            continue
        name = re.sub(r"(?<=.)Data$", "", pointer.name)
        if call.name == "cudnnSetTensor":
            roles = ["out"]
        elif _UPDATED.match(name) or call.name == "cudnnScaleTensor":
            roles = ["in", "out"]
        elif written.match(name):
            roles = ["in", "out"] if blends and not _STATISTIC.search(name) else ["out"]
        else:
            roles = ["in"]
        shape, dtype = _shape(descriptor), dtype_of(descriptor["dataType"].value)
        operands += [Operand(role, name, shape, dtype, pointer.value.place) for role in roles]
    return Operation(operands, _attention(call) if call.name == "cudnnMultiHeadAttnForward" else _convolution(call))


def _described_pointers(call: Parameter) -> list[tuple[Parameter, Parameter]]:
    """Each data pointer with the descriptor of its name, or else the latest: batch norm shares one among several."""
    found = []
    latest = None
    for parameter in call:
        if parameter.type.endswith(("TensorDescriptor_t", "FilterDescriptor_t", "DataDescriptor_t")):
            latest = parameter if "Op" not in parameter.type and "Reduce" not in parameter.type else latest
        elif parameter.type == "dev" and latest and not _UNDESCRIBED.match(parameter.name):
            own = call[parameter.name.removesuffix("Data") + "Desc"]
            found.append((parameter, own if own.children else latest))
    return found


def _shape(descriptor: Parameter) -> Shape | None:
    if descriptor.has("beam"):
        return sizes([descriptor[axis].value for axis in ("batch", "beam", "time", "vect")])
    return sizes(descriptor["dimA"].value)


def _attention(call: Parameter) -> list[Term]:
    """With its projections; one of size 0 is switched off. From 0 on, `currIdx` asks for one time step alone."""
    settings = call["attnDesc"]
    queries, keys, values = (_shape(call[f"{name}Desc"]) for name in "qkv")
    heads, widths = sizes([settings["nHeads"].value]), sizes([settings[f"{name}ProjSize"].value for name in "qkvo"])
    if call["currIdx"].value != -1 or not (queries and keys and values and heads and widths):
        return []
    q, k, v, o = widths
    terms = [Term(_heads, ([*queries[:2], *heads], queries[2], keys[2], q or queries[3], v or values[3]))]
    for (*rows, width), projected in ((queries, q), (keys, k), (values, v), ([*queries[:3], v or values[3]], o)):
        terms += product(rows[-1], projected, width, rows[:-1] + heads)
    return terms


def _heads(heads: list[int], *others: int) -> flops.Work:
    return flops.attention(prod(heads), *others)


def _convolution(call: Parameter) -> list[Term]:
    """Each pass does the products of the forward one. The forward output is y, or dy in a backward pass."""
    tensors = [sizes(child["dimA"].value) for child in call if child.type == "cudnnTensorDescriptor_t"]
    weight = next((sizes(child["dimA"].value) for child in call if child.type == "cudnnFilterDescriptor_t"), None)
    if "Convolution" not in call.name or len(tensors) < 2:
        return []
    return convolution(tensors[0 if "BackwardData" in call.name else -1], weight)
