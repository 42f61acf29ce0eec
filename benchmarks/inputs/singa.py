"""Generate Apache SINGA's buffering trace: operations are queued, then run in order when a value is needed."""

import itertools
from collections.abc import Iterator
from random import Random


def iteration(random: Random, number: int) -> str:
    """A forward pass, the program's own line of output, and a backward pass."""
    layers = random.randint(2, 4)
    forward = "EnterEXEC\nenter Addrow\nEnterEXEC\nEnterEXEC\n" * layers + "EnterEXEC\n" * 2
    softmax = "enter cpp softmax\n" + "immediately ops\n" * random.randint(2, 6)
    loss = 0.1 + random.uniform(0.5, 0.7) / (1 + number / 10)
    backward = random.randint(4, 6) * layers
    return (
        forward
        + _flush(3 * layers + 2, {2: softmax, 1: "enter cpu crossentropy"})
        + f"iteration {number}: loss {loss:.6f}\n"
        + "EnterEXEC\n" * backward
        + _flush(backward, {})
    )


def crash(*, queued: int, finished: int) -> str:
    """A flush that dies inside the softmax after `finished` operations."""
    survived = "".join(_operation(queued - done, "") for done in range(finished))
    dying = f"EnterBuffStart, {queued - finished}\nenter cpp softmax\nimmediately ops\n"
    return "EnterEXEC\n" * queued + survived + dying + "Segmentation fault (core dumped)\n"


def _flush(queued: int, output_by_queue_length: dict[int, str]) -> str:
    return "".join(_operation(left, output_by_queue_length.get(left, "")) for left in range(queued, 0, -1))


def _operation(queue_length: int, output: str) -> str:
    return f"EnterBuffStart, {queue_length}\n{output}EnterBuffExit\n"


def endless(random: Random) -> Iterator[str]:
    return (iteration(random, number) for number in itertools.count())
