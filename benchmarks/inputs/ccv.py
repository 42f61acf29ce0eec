"""Generate ccv NNC's verbose log of a scheduled graph: gated blocks whose branches run on three streams."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

_ROWS = 64


@dataclass
class _Tensor:
    label: str
    values: str
    is_nan: bool


class Graph:
    """Writes runs of one graph. Every use of a tensor on another stream is ordered by a signal."""

    def __init__(self, random: Random, blocks: int) -> None:
        self._random = random
        self._blocks = blocks
        self._weights: dict[int, _Tensor] = {}
        self._lines: list[str] = []
        self._commands = self._tensors = 0
        self._nan_command: int | None = None

    def run(self, nan_command: int | None = None) -> str:
        """One run. The output of command number `nan_command` is NaN, and so is all that is computed from it."""
        self._lines, self._commands, self._tensors, self._nan_command = ["Graph Stream 0 Begin"], 0, 0, nan_command
        x = self._tensor(_ROWS, 256)
        for block in range(self._blocks):
            x = self._block(x, block)
        return "\n".join([*self._lines, "Graph Stream 0 End\n"])

    def _block(self, x: _Tensor, block: int) -> _Tensor:
        width = 256 * (2 + block % 3)
        fork, left, right = range(3 * block, 3 * block + 3)
        normal = self._command("LAYER_NORM", [x], 256, stream=0, emit=fork)
        gate = self._command("GEMM", [normal, self._weight(width, 256)], width, stream=1, waits=(fork,))
        gate = self._command("SWISH", [gate], width, stream=1, emit=left)
        scale = self._command("GEMM", [normal, self._weight(width, 256)], width, stream=2, waits=(fork,))
        scale = self._command("EWSQRT", [scale], width, stream=2, emit=right)
        value = self._command("GEMM", [normal, self._weight(width, 256)], width, stream=0)
        mixed = self._command("EWPROD", [value, gate, scale], width, stream=0, waits=(left, right))
        projected = self._command("GEMM", [mixed, self._weight(256, width)], 256, stream=0)
        return self._command("EWSUM", [x, projected], 256, stream=0)

    def _command(
        self,
        name: str,
        inputs: list[_Tensor],
        width: int,
        *,
        stream: int,
        waits: tuple[int, ...] = (),
        emit: int | None = None,
    ) -> _Tensor:
        is_nan = self._commands == self._nan_command or any(tensor.is_nan for tensor in inputs)
        output = self._tensor(_ROWS, width, is_nan=is_nan)
        self._lines.append(f"CCV_NNC_{name}_FORWARD [{self._commands}]: [{len(inputs)}] -> [1] ({stream})")
        if waits:
            self._lines.append("Wait: " + ", ".join(f"({stream}, {signal})" for signal in waits))
        self._lines += [f"|-> {k}. {tensor.label} {tensor.values} .." for k, tensor in enumerate(inputs, 1)]
        self._lines += [f"|<- 1. {output.label}", f"POST: |<- 1. {output.label} {output.values} .."]
        if emit is not None:
            self._lines.append(f"Emit: ({stream}, {emit})")
        self._commands += 1
        return output

    def _weight(self, rows: int, columns: int) -> _Tensor:
        if self._commands not in self._weights:
            label = _label(0x55D0C8000000, 0x7F3000000000, self._commands, rows, columns)
            self._weights[self._commands] = _Tensor(label, self._values(0.05), is_nan=False)
        return self._weights[self._commands]

    def _tensor(self, rows: int, columns: int, *, is_nan: bool = False) -> _Tensor:
        self._tensors += 1
        label = _label(0x55D0C4000000, 0x7F2000000000, self._tensors, rows, columns)
        return _Tensor(label, "nan nan nan" if is_nan else self._values(1), is_nan)

    def _values(self, spread: float) -> str:
        gauss = self._random.gauss
        return f"{gauss(0, spread):.6f} {gauss(0, spread):.6f} {gauss(0, spread):.6f}"


def _label(structs: int, arena: int, slot: int, rows: int, columns: int) -> str:
    return f"{structs + slot * 0x70:#x} ({arena + slot * 0x100000:#x}:0) [{rows}x{columns}]"


def endless(random: Random) -> Iterator[str]:
    graph = Graph(random, blocks=120)
    return (graph.run() for _ in itertools.count())
