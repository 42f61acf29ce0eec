"""Run programs, measure them from outside, and compare their answers.

A process's peak memory counts that of the process which started it. So the runner stays small: it imports neither
TraceQL nor a peer, and holds no input.
"""

import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import Any, NamedTuple, TypeAlias

Rows: TypeAlias = list[list[Any]]

LONG_ENOUGH = 8  # seconds, after which a program is not run again
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Failure(Exception):
    """A program failed, or an answer was wrong."""


class Program(NamedTuple):
    words: Sequence[str | Path]
    read: Callable[[str], Any] = str  # its answer, from what it prints
    typed: str = ""  # its standard input
    environment: Mapping[str, str] = {}


class Measured(NamedTuple):
    seconds: float
    memory: float  # the peak resident size, in bytes
    answer: Any


def run(program: Program) -> Measured:
    """Time a program from its start to its exit."""
    with TemporaryFile() as typed, TemporaryFile() as printed, TemporaryFile() as said:
        typed.write(program.typed.encode())
        typed.seek(0)
        environment = {**os.environ, **program.environment}
        start = time.perf_counter()
        with subprocess.Popen(program.words, stdin=typed, stdout=printed, stderr=said, env=environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        said.seek(0)
        if process.returncode:
            command, reason = shlex.join(map(str, program.words)), said.read().decode(errors="replace")[-2000:]
            raise Failure(f"{command} ended with status {process.returncode}:\n{reason}")
        return Measured(seconds, usage.ru_maxrss * _RSS_UNIT, program.read(printed.read().decode()))


def in_turn(programs: Mapping[str, Program | None], repeats: int) -> dict[str, Measured]:
    """Medians for those that are installed. They take turns, so that a busy spell on the machine slows them alike."""
    runs: dict[str, list[Measured]] = {}
    for _ in range(repeats):
        for name, program in programs.items():
            if program and sum(earlier.seconds for earlier in runs.setdefault(name, [])) < LONG_ENOUGH:
                runs[name].append(run(program))
    return {name: typical(measured) for name, measured in runs.items()}


def typical(runs: Sequence[Measured]) -> Measured:
    return Measured(median(one.seconds for one in runs), median(one.memory for one in runs), runs[-1].answer)


def race(question: str, programs: Mapping[str, Program | None], repeats: int) -> dict[str, Measured]:
    """Measure programs that must give the same rows."""
    results = in_turn(programs, repeats)
    agree(question, {name: result.answer for name, result in results.items()})
    return results


def agree(question: str, answers: Mapping[str, Rows], tolerance: float = 0) -> None:
    """Fail unless there are rows and all give the same. `tolerance` is the share by which numbers may differ."""
    (first, expected), *others = answers.items()
    if not expected:
        raise Failure(f"{question}\n{first} gave no rows")
    for name, rows in others:
        if not _same(expected, rows, tolerance):
            raise Failure(f"{question}\nThe answers differ.\n{first}: {expected[:10]}\n{name}: {rows[:10]}")


def _same(one: object, other: object, tolerance: float) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_same(a, b, tolerance) for a, b in zip(one, other, strict=True))
    if isinstance(one, float) or isinstance(other, float):
        tolerance = max(tolerance, 1e-9)  # a sum of floats depends on its order
    if tolerance and isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=tolerance)
    return one == other
