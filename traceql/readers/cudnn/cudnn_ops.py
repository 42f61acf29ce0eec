"""The tensors and arithmetic of cuDNN's classic calls. The log gives no roles: they follow from the names."""

import re

from traceql.readers.cudnn.operands import Operand, Operation, Term, convolution, dtype_of, sizes
from traceql.readers.cudnn.parameters import Parameter, Pointer

_SCRATCH = re.compile(r"work_?space|reserve|states|temp|indices|devSeq|alpha|beta", re.I)
_STATISTIC = re.compile(r"mean|var|scale|bias", re.I)
_UPDATED = re.compile(r"srcDest|resultRunning|running", re.I)
# The first row whose function matches says which of its pointers are written.
_WRITTEN = [
    ("BackwardFilter|BackwardWeights", r"dw|grad|dweight"),
    ("BackwardBias", r"db|dest"),
    ("Backward", r"dx|dz|dhx|dcx|grad|destDiff|dBn|dNorm|result|dqueries|dkeys|dvalues|dtheta|dgrid$|dMeans"),
    ("Tensor", r"y|dest|c(?:Data)?$"),
    ("", r"y|dest|hy|cy|out|result|save|grid$|costs|gradients|col|reordered"),
]


def classic(call: Parameter) -> Operation:
    written = re.compile(next(pointers for function, pointers in _WRITTEN if re.search(function, call.name)), re.I)
    blends = call["beta"].value not in (None, 0) or call["betaDataDiff"].value not in (None, 0)
    in_place = call.name == "cudnnScaleTensor"
    operands = []
    for pointer, descriptor in _described_pointers(call):
        if not isinstance(pointer.value, Pointer):
            continue
        name = re.sub(r"(?<=.)Data$", "", pointer.name)
        if _UPDATED.match(name):
            roles = ["in", "out"]
        elif written.match(name):
            roles = ["in", "out"] if in_place or (blends and not _STATISTIC.search(name)) else ["out"]
        else:
            roles = ["in"]
        shape, dtype = sizes(descriptor["dimA"].value), dtype_of(descriptor["dataType"].value)
        operands += [Operand(role, name, shape, dtype, pointer.value.place) for role in roles]
    return Operation(operands, _convolution(call))


def _described_pointers(call: Parameter) -> list[tuple[Parameter, Parameter]]:
    """Each data pointer with the descriptor of its name, or else the latest: batch norm shares one among several."""
    found = []
    latest = None
    for parameter in call:
        if parameter.type.endswith(("TensorDescriptor_t", "FilterDescriptor_t", "DataDescriptor_t")):
            latest = parameter if "Op" not in parameter.type and "Reduce" not in parameter.type else latest
        elif parameter.type == "dev" and latest and not _SCRATCH.match(parameter.name):
            own = call[parameter.name.removesuffix("Data") + "Desc"]
            found.append((parameter, own if own.children else latest))
    return found


def _convolution(call: Parameter) -> list[Term]:
    """Each pass does the products of the forward one. The forward output is y, or dy in a backward pass."""
    tensors = [sizes(child["dimA"].value) for child in call if child.type == "cudnnTensorDescriptor_t"]
    weight = next((sizes(child["dimA"].value) for child in call if child.type == "cudnnFilterDescriptor_t"), None)
    if "Convolution" not in call.name or len(tensors) < 2:
        return []
    return convolution(tensors[0 if "BackwardData" in call.name else -1], weight)
