"""The lines of one record as nested parameters."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any

from traceql.readers.cudnn.syntax import POINTER, SIZE

_MAX_DEPTH = 24
_LIFTED = re.compile(f"[{POINTER}{SIZE}]")
_PARAMETER = re.compile(
    r"(?:[iwe]!)?(?P<indent>\s*)(?P<name>\S*): (?:type|location)=(?P<type>[^;]*)(?::|; \w+=(?P<value>.*?);?)$", re.I
)
_REASON = re.compile(r"(CUDNN_STATUS_\w+); Reason: ?(.*)")
_LT_LINE = re.compile(r"[^[]*\[\w+\]\[[^]]+\]\[(\w+)\]\[[\w:]+\]\s*(.*)")
_LT_TOKEN = re.compile(rf"(\w+)=(?:(\[[-\d, {SIZE}]*\])|(\[)|([^\s\]]*))|\]")
_ADDRESS = re.compile(rf"(?:POINTER \(IN HEX:)?(?:0[xX])*(?:{POINTER}(\d+){POINTER}|\(nil\)|0{{16}}|(?<=[xX])0+)\)?")
_ENUM = re.compile(r"([A-Za-z][\w|]*) ?\((?:-?\d+|0x\w+)\)")
_WORKSPACE = re.compile(r"work_?space_?size(?:_?in_?bytes)?", re.I)

_BACKEND_TENSOR = "type|nbDims|dimA|strideA|uid|alignmentInBytes|isVirtual|isByVal|vector.*|reordering.*|ragged.*"
# What a descriptor holds, for logs that have lost their indentation: a pattern for `name:type` of each child.
_CHILDREN = {
    "cudnnTensorDescriptor_t": "dataType|nbDims|dimA|strideA",
    "cudnnFilterDescriptor_t": "dataType|vect|nbDims|dimA|format",
    "cudnnConvolutionDescriptor_t": "mode|dataType|mathType|reorderType|arrayLength|padA|strideA|dilationA|groupCount",
    "cudnnActivationDescriptor_t": "coef|mode|reluNanOpt|swish.*",
    "cudnnPoolingDescriptor_t": "mode|maxpoolingNanOpt|nbDims|windowDimA|pad(?:ding)?A|strideA",
    "cudnnOpTensorDescriptor_t": "opTensor.*",
    "cudnnReduceTensorDescriptor_t": "reduceTensor(?!Desc).*",
    "cudnnLRNDescriptor_t": "lrn(?:N|Alpha|Beta|K)",
    "cudnnDropoutDescriptor_t": "dropout|seed|states|nstates|stateSizeInBytes",
    "cudnnBackendDescriptor_t": "CUDNN_.*",
    "CUDNN_BACKEND_TENSOR_DESCRIPTOR": _BACKEND_TENSOR,
    "CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR": "computeType|mode|nbDims|upperPadA|lowerPadA|strideA|dilationA",
    "CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR": "Uid=.*|Workspace",
    "CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR": r".*:CUDNN_BACKEND_OPERATION_\w+",
    "CUDNN_BACKEND_ENGINE_DESCRIPTOR": "opGraph|engine_id|knobDesc|numericalNotes|behaviorNotes|deviceProp",
    "CUDNN_BACKEND_ENGINECFG_DESCRIPTOR": "engine",
    "CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR": "engcfg",
}
_CALL_PARAMETERS = re.compile(r"attribute(?:Name|Type)|variantPack|handle(?:Stream)?")


@dataclass(frozen=True)
class Pointer:
    """Stands for the address that is the nth of its record."""

    place: int

    def __str__(self) -> str:
        return f"0x{POINTER}{self.place}{POINTER}"


@dataclass(frozen=True)
class Size:
    """Stands for the whole number above 1 that is the nth of its record."""

    place: int

    def __str__(self) -> str:
        return f"{SIZE}{self.place}{SIZE}"


@dataclass
class Parameter:
    name: str
    type: str = ""  # for a pointer, its location: dev or host
    value: Any = None
    children: list[Parameter] | None = None
    indent: int = field(default=0, compare=False)

    def __getitem__(self, name: str) -> Parameter:
        """The child of that name, or one with no value."""
        return next((child for child in self.children or () if child.name == name), _ABSENT)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self.children or ())

    def descendants(self) -> Iterator[Parameter]:
        for child in self:
            yield child
            yield from child.descendants()

    def plain(self) -> Any:
        """As JSON holds it. Elements `[0]`, `[1]`... become a list, and a name that repeats gets `_2`, `_3`..."""
        if self.children is None:
            return self.value
        members: dict[str, Any] = {}
        elements = []
        uses: dict[str, int] = {}
        for child in self.children:
            if child.name.startswith("["):
                elements.append(child.plain())
                continue
            name = "workSpaceSizeInBytes" if _WORKSPACE.fullmatch(child.name) else child.name or "value"
            uses[name] = uses.get(name, 0) + 1
            members[name if uses[name] == 1 else f"{name}_{uses[name]}"] = child.plain()
        return members | {"arrayOfElements": elements} if elements else members


_ABSENT = Parameter("")


def parse(name: str, lines: list[str]) -> Parameter:
    """A call of the function `name`, with its parameters as children. `lines` may go on into its return record."""
    places = {POINTER: count(), SIZE: count()}
    numbered = _LIFTED.sub(lambda mark: f"{mark[0]}{next(places[mark[0]])}{mark[0]}", "\n".join(lines))
    lines = numbered.split("\n")
    if lt := _LT_LINE.fullmatch(lines[0]):
        return Parameter(name, "Lt", children=[*_lt_parameters(lt[2], lt[1]), Parameter("level", value=lt[1])])
    parsed = [_parse_line(line) for line in lines]
    flat = [Parameter(*found[:3], [] if found[3] else None, found[4]) for found in parsed if found]
    rest = [line for line, found in zip(lines, parsed, strict=True) if not found]
    call = Parameter(name, children=_nest(flat))
    return Parameter(name, children=[*call, *(extra for extra in _remarks(rest) if call[extra.name] is _ABSENT)])


@lru_cache(1 << 14)
def _parse_line(line: str) -> tuple[str, str, Any, bool, int] | None:
    if not (found := _PARAMETER.match(line)):
        return None
    text = found["value"]
    value = None if text is None else _json(text) if found["type"] == "json" else _value(text)
    # For a handle, cuDNN prints its stream; the handle itself is in the footer.
    name = "handleStream" if "cudnnHandle_t; streamId" in line else found["name"]
    return name, found["type"], value, text is None, len(found["indent"].expandtabs(4))


def _remarks(lines: list[str]) -> Iterator[Parameter]:
    """What the header, the reasons and the footer add. The deepest cause of a report comes first."""
    if reasons := [found for line in lines if (found := _REASON.search(line))]:
        yield Parameter("status", value=reasons[0][1])
        yield Parameter("reason", value=reasons[0][2])
        yield Parameter("reasons", value=[{"status": found[1], "reason": found[2]} for found in reasons])
    if handle := re.search(rf"Handle\D*?(?:0x)*{POINTER}(\d+)", lines[-1].partition("StreamId")[0]):
        yield Parameter("handle", value=Pointer(int(handle[1])))
    if mode := re.search(r"MathMode=([\w|]+)", lines[-1]):
        yield Parameter("mathMode", value=mode[1])
    if version := re.search(r"\(v([\d. ]+)\)", lines[0]):
        yield Parameter("version", value=version[1])


def _nest(flat: list[Parameter]) -> list[Parameter]:
    indents = [parameter.indent for parameter in flat]
    indented = bool(flat) and max(indents) - min(indents) > 1
    top: list[Parameter] = []
    stack: list[Parameter] = []
    for parameter in flat:
        while stack and not (parameter.indent > stack[-1].indent if indented else _belongs(parameter, stack)):
            stack.pop()
        siblings = stack[-1].children if stack else top
        assert siblings is not None
        siblings.append(parameter)
        if parameter.children is not None and len(stack) < _MAX_DEPTH:
            stack.append(parameter)
    return top


def _belongs(parameter: Parameter, stack: list[Parameter]) -> bool:
    """Without indentation: whether the innermost open descriptor holds this parameter."""
    *outer, inner = stack
    if inner.type in _CHILDREN:
        repeats = inner[parameter.name] is not _ABSENT and parameter.children is None
        return _lists(inner, parameter) and not repeats
    # The many descriptors of the graph API hold whatever nothing around them has a claim to.
    claimed = _CALL_PARAMETERS.fullmatch(parameter.name) or any(_lists(other, parameter) for other in outer)
    if inner.type.startswith("CUDNN_BACKEND_") and not claimed:
        return inner.type.startswith("CUDNN_BACKEND_OPERATION_") or not outer or parameter.children is None
    return False


def _lists(descriptor: Parameter, parameter: Parameter) -> bool:
    pattern = _CHILDREN.get(descriptor.type)
    return bool(pattern and re.fullmatch(f"(?:{pattern})(?::.*)?", f"{parameter.name}:{parameter.type}"))


def _lt_parameters(text: str, level: str) -> list[Parameter]:
    """`A=0X7F.. Adesc=[type=R_16BF rows=8]`, or prose."""
    stack: list[list[Parameter]] = [[]]
    if level not in ("Api", "Trace"):
        stack[0].append(Parameter("reason" if level == "Error" else "message", value=text))
    for token in _LT_TOKEN.finditer(text):
        name, numbers, opens, value = token.groups()
        if name is None:
            del stack[max(1, len(stack) - 1) :]
        elif opens and len(stack) < _MAX_DEPTH:
            children: list[Parameter] = []
            stack[-1].append(Parameter(name, children=children))
            stack.append(children)
        else:
            stack[-1].append(Parameter(name, value=_value(numbers or value or "")))
    return stack[0]


@lru_cache(1 << 14)
def _value(text: str) -> Any:
    text = text.removesuffix(" (defaultStream)")
    if re.fullmatch(r"-?\d{1,20}", text) and text != "0" * 16:
        return int(text)
    if size := re.fullmatch(rf"{SIZE}(\d+){SIZE}", text):
        return Size(int(size[1]))
    if text.startswith("[") and text.endswith("]") and text.count("[") == 1:
        return [_value(element.strip()) for element in text[1:-1].split(",") if element.strip()]
    if address := _ADDRESS.fullmatch(text):
        return Pointer(int(address[1])) if address[1] else None
    if enum := _ENUM.fullmatch(text):
        return enum[1]
    try:
        return number if math.isfinite(number := float(text)) else text
    except ValueError:
        return {"true": True, "false": False, "NULL_PTR": None}.get(text, text)


def _json(text: str) -> Any:
    """The value, or its text where DuckDB might refuse it or a pointer be forged in it."""
    if "\\u" in text or re.search(r"NaN|Infinity|\d[eE]\+?\d{3}", text):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
