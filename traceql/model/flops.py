"""Floating-point operations from shapes. A multiply-add is 2. Readers say which of their ops is which."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple


class Work(NamedTuple):
    flops: int
    m: int | None = None
    n: int | None = None
    k: int | None = None


def matmul(m: int, n: int, k: int, batch: int = 1) -> Work:
    """`batch` products of an m by k and a k by n matrix."""
    return Work(2 * batch * m * n * k, m, n, k)


def convolution(output: Sequence[int], weight: Sequence[int]) -> Work:
    """`weight` has the output channels first; each output element takes one whole filter, whatever the groups."""
    return Work(2 * prod(output) * prod(weight[1:]))


def attention(heads: int, queries: int, keys: int, key_width: int, value_width: int) -> Work:
    """The two products of a forward pass, unmasked. `heads` counts those of the whole batch."""
    return Work(2 * heads * queries * keys * (key_width + value_width))
