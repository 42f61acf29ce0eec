"""Waiting for work on another thread. Python acts on Ctrl-C only in the main one, and only outside C code."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Done = TypeVar("Done")

_TICK = 0.05  # seconds. On Windows, a wait with no limit cannot be interrupted


def outcome(work: Future[Done], stop: Callable[[], None]) -> Done:
    """The result. If the wait is interrupted, the work is stopped first; again and again, as it may not have begun."""
    try:
        while not wait([work], _TICK).done:
            pass
    finally:
        while not work.done():
            stop()
            wait([work], _TICK)
    return work.result()
