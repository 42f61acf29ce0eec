"""The input tensors of PyTorch's operators, and the arithmetic that their shapes imply."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from traceql.model import flops
from traceql.model.columns import Column
from traceql.model.flops import Work
from traceql.model.schema import Kind
from traceql.readers.trace_event.containment import within
from traceql.readers.trace_event.shapes import (
    Shape,
    Tensor,
    attempt,
    each_distinct,
    shape_of,
    tensor_table,
    work_columns,
)
from traceql.readers.trace_event.trace import Trace
from traceql.readers.trace_event.values import parsed

_DIMS = ("Input Dims", "Input dims")
_NOT_TENSORS = {"", "Scalar", "ScalarList", "Int", "Bool", "Double", "GenericList", "String", "Device", "None", "Tuple"}
_DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "signed char": "int8",
    "unsigned char": "uint8",
    **dict.fromkeys(("short", "short int"), "int16"),
    **dict.fromkeys(("unsigned short", "short unsigned int"), "uint16"),
    "int": "int32",
    "unsigned int": "uint32",
    **dict.fromkeys(("long", "long int", "long long", "long long int", "__int64"), "int64"),
    **dict.fromkeys(("unsigned long", "long unsigned int", "unsigned long long"), "uint64"),
    "c10::complex<c10::Half>": "complex32",
    "c10::complex<float>": "complex64",
    "c10::complex<double>": "complex128",
}


def tensors(trace: Trace) -> pa.Table:
    events = trace.of_kind(Kind.OP, Kind.ANNOTATION)
    return tensor_table(
        events, *each_distinct(_inputs, trace.labels(events, *_DIMS), trace.labels(events, "Input type"))
    )


def _list(value: str | None) -> list[Any]:
    found = parsed(value)
    return found if isinstance(found, list) else []


def _inputs(dims: str | None, types: str | None) -> list[Tensor]:
    found: list[tuple[Shape | None, str | None]] = []
    names = _list(types)
    for index, sizes in enumerate(_list(dims)):
        name = names[index] if index < len(names) and isinstance(names[index], str) else None
        if isinstance(sizes, list) and (name == "TensorList" or (sizes and isinstance(sizes[0], list))):
            found += [(shape_of(one), None) for one in sizes]
        elif name not in _NOT_TENSORS if name is not None else sizes:
            found.append((shape_of(sizes), name and _DTYPES.get(name, name.removeprefix("c10::").lower())))
    return [Tensor("in", slot, shape, dtype) for slot, (shape, dtype) in enumerate(found)]


# A rule takes the shapes of an operator's arguments, and the values of those that are not tensors.
Rule = Callable[[list[Any], list[Any]], Work | None]


def _product(left: int) -> Rule:
    """As torch.matmul, of argument `left` and the next."""

    def rule(shapes: list[Any], _: list[Any]) -> Work | None:
        first, second = shapes[left], shapes[left + 1]
        *outer, m, k = first if len(first) > 1 else [1, *first]
        *other, inner, n = second if len(second) > 1 else [*second, 1]
        return flops.matmul(m, n, k, prod(np.broadcast_shapes(outer, other))) if inner == k else None

    return rule


def _linear(shapes: list[Any], _: list[Any]) -> Work:
    n, k = shapes[1]
    return flops.matmul(prod(shapes[0][:-1]), n, k)


def _convolution(stride: int, padding: int, dilation: int | None = None, transposed: int | None = None) -> Rule:
    def rule(shapes: list[Any], values: list[Any]) -> Work | None:
        source, weight = shapes[:2]
        if transposed and values[transposed]:
            return _transposed(shapes, values)
        axes = len(weight) - 2
        settings = [values[stride], values[padding], values[dilation] if dilation else [1]]
        output = [
            (size + 2 * pad - spacing * (width - 1) - 1) // step + 1
            for size, width, step, pad, spacing in zip(
                source[-axes:], weight[2:], *(one * axes if len(one) == 1 else one for one in settings), strict=True
            )
        ]
        return flops.convolution([*source[: -axes - 1], weight[0], *output], weight)

    return rule


def _transposed(shapes: list[Any], _: list[Any]) -> Work:
    """Each element of the input takes a whole filter."""
    return flops.convolution(shapes[0], shapes[1])


def _convolution_backward(shapes: list[Any], values: list[Any]) -> Work:
    """The gradients of the input and of the weight each cost as much as the forward pass."""
    gradient, source, weight = shapes[:3]
    return Work(flops.convolution(source if values[7] else gradient, weight).flops * sum(values[10][:2]))


def _attention(query: int, heads_axis: int) -> Rule:
    """The backward pass, whose first argument is the gradient, has four products to the forward pass's two."""

    def rule(shapes: list[Any], _: list[Any]) -> Work | None:
        q, k, v = shapes[query : query + 3]
        # Three axes after transposing mean sequences of various lengths, packed together.
        if heads_axis == -2 and len(q) != 4:
            return None
        length = -3 if heads_axis == -2 else -2
        forward = flops.attention(prod(q[:-1]) // q[length], q[length], k[length], q[-1], v[-1])
        return Work(forward.flops * (2 if query else 1))

    return rule


_FUSED = ("flash_attention", "flash_attention_for_cpu", "efficient_attention", "cudnn_attention")
_RULES_BY_NAMES: dict[tuple[str, ...], Rule] = {
    ("mm", "bmm", "matmul", "mv", "dot", "_int_mm", "_scaled_mm"): _product(0),
    ("addmm", "addmm_", "baddbmm", "baddbmm_", "addbmm", "addmv", "addmv_", "_addmm_activation"): _product(1),
    ("linear", "mkldnn_linear"): _linear,
    ("convolution", "_convolution", "convolution_overrideable"): _convolution(3, 4, 5, transposed=6),
    ("cudnn_convolution",): _convolution(3, 2, 4),
    ("mkldnn_convolution", "miopen_convolution", "miopen_depthwise_convolution"): _convolution(4, 3, 5),
    ("cudnn_convolution_relu", "miopen_convolution_relu"): _convolution(3, 4, 5),
    ("_slow_conv2d_forward", "slow_conv3d_forward"): _convolution(4, 5),
    ("_conv_depthwise2d", "conv_depthwise3d", "slow_conv_dilated2d", "slow_conv_dilated3d"): _convolution(4, 5, 6),
    ("cudnn_convolution_transpose", "miopen_convolution_transpose", "slow_conv_transpose2d"): _transposed,
    ("convolution_backward",): _convolution_backward,
    ("cudnn_convolution_backward_input",): lambda shapes, _: flops.convolution(shapes[1], shapes[2]),
    ("scaled_dot_product_attention", *(f"_scaled_dot_product_{name}" for name in _FUSED)): _attention(0, -3),
    tuple(f"_scaled_dot_product_{name}_backward" for name in _FUSED): _attention(1, -3),
    ("_cudnn_attention_forward",): _attention(0, -3),
    ("_cudnn_attention_backward",): _attention(1, -3),
    ("_flash_attention_forward", "_efficient_attention_forward"): _attention(0, -2),
    ("_flash_attention_backward", "_efficient_attention_backward"): _attention(1, -2),
}
_RULES = {f"aten::{name}": rule for names, rule in _RULES_BY_NAMES.items() for name in names}


def _work_of(name: str, dims: str | None, concrete: str | None) -> Work | None:
    values = [parsed(value.lower()) if isinstance(value, str) else None for value in _list(concrete)]
    return attempt(_RULES[name], [shape_of(sizes) or None for sizes in _list(dims)], values)


def work(trace: Trace) -> dict[str, Column]:
    """On the innermost operator of each nest, which is the one that launches the kernels."""
    named = trace.name.spread([word in _RULES for word in trace.name.words.to_pylist()], False)
    ops = np.flatnonzero(named & (trace.kind == Kind.OP))
    # A compiler calls operators on tensors that have no data.
    ops = ops[~within(trace, ops, trace.of_kind(Kind.COMPILE))]
    codes, works = each_distinct(
        _work_of, trace.name[ops], trace.labels(ops, *_DIMS), trace.labels(ops, "Concrete Inputs")
    )
    order = np.lexsort((-trace.end(ops), trace.clock[ops], trace.track(ops)))
    order = order[np.array([found is not None for found in works], np.bool_)[codes[order]]]
    outer, inner = ops[order[:-1]], ops[order[1:]]
    holds_next = (trace.track(outer) == trace.track(inner)) & (trace.clock[inner] < trace.end(outer))
    order = np.delete(order, np.flatnonzero(holds_next))
    return work_columns(trace, ops[order], codes[order], works)
