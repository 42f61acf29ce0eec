"""What an op reads and writes, and how much arithmetic it does."""

import re
from typing import Any, NamedTuple

from traceql.model.flops import Work

_LIMIT = 1 << 63
_SPELLINGS = {
    "float16": "HALF|R_16F",
    "bfloat16": "BFLOAT16|R_16BF",
    "float32": "FLOAT|FAST_FLOAT_FOR_FP8|R_32F",
    "float64": "DOUBLE|R_64F",
    "complex32": "C_16F",
    "complex64": "COMPLEX_FP32|C_32F",
    "complex128": "COMPLEX_FP64|C_64F",
    "bool": "BOOLEAN",
    "float8_e4m3fn": "FP8_E4M3|R_8F_E4M3",
    "float8_e4m3fnuz": "R_8F_E4M3_FNUZ",
    "float8_e5m2": "FP8_E5M2|R_8F_E5M2",
    "float8_e5m2fnuz": "R_8F_E5M2_FNUZ",
    "float8_e8m0fnu": "FP8_E8M0|R_8F_UE8M0",
    "float4_e2m1fn": "FP4_E2M1|R_4F_E2M1",
    **{f"int{bits}": f"INT{bits}|INT{bits}x4|INT{bits}x32|R_{bits}I" for bits in (4, 8, 16, 32, 64)},
    **{f"uint{bits}": f"UINT{bits}|UINT{bits}x4|R_{bits}U" for bits in (4, 8, 16, 32, 64)},
}
_DTYPES = {word: dtype for dtype, words in _SPELLINGS.items() for word in words.split("|")}


class Operand(NamedTuple):
    role: str
    name: str
    shape: list[int] | None
    dtype: str | None
    pointer: int  # the place of its address among those of the record


class Operation(NamedTuple):
    operands: list[Operand]
    work: Work | None = None


def dtype_of(word: Any) -> str | None:
    """NumPy's spelling of CUDNN_DATA_HALF, CUDA_R_16F or R_16F; the log's own where NumPy has none."""
    return _DTYPES.get(re.sub("^(?:CUDNN_DATA|CUDA|HIP)_", "", word), word) if isinstance(word, str) else None


def sizes(values: Any) -> list[int] | None:
    """`values` if they can be a shape: a descriptor that was never set prints `[]` or -1."""
    sound = isinstance(values, list) and values and all(type(size) is int and 0 <= size < _LIMIT for size in values)
    return values if sound else None


def countable(work: Work | None) -> Work | None:
    return work if work and work.flops < _LIMIT else None
