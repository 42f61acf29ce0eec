"""Generate the debug log of an Axon training loop on EXLA, in the form with four EXLA lines to a step."""

from collections.abc import Iterator
from random import Random

_INIT = "#Function<118.52730164/2 in Nx.Defn.Compiler.fun/2>"
_STEP = "#Function<5.90817342/4 in Axon.Loop.build_batch_fn/2>"


def _milliseconds(value: float) -> str:
    """Print as Elixir does: a round value from 1000 up takes an exponent."""
    text = f"{value:.1f}"
    if len(text) < len("1000.0") or not text.endswith("00.0"):
        return text
    digits = text[:-2].rstrip("0")
    return f"{digits[0]}.{digits[1:] or 0}e{len(text) - 3}"


class Loop:
    """Writes runs one after another on one clock, which counts milliseconds from midnight."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._now = 9.5 * 3_600_000

    def run(self, *, epochs: int, steps: int, handler_ms: float, log_every: int) -> Iterator[str]:
        """One run. The step compiles twice in epoch 0 and once more in epoch 1."""
        self._now += self._vary(5000)
        start = self._now
        yield self._entry("Axon.Loop started initializing loop state")
        yield self._call(_INIT, miss=True)
        yield self._finish("initializing loop state", start)
        loss_sum = 0.0
        for epoch in range(epochs):
            start = self._now
            yield self._entry(f"Axon.Loop started running epoch {epoch}")
            for step in range(steps):
                done = epoch * steps + step
                progress = ""
                if step % log_every == 0:
                    # Axon's loss is a mean over the whole run that lags by one step.
                    loss, accuracy = loss_sum / max(done, 1), 0.97 - self._vary(0.6) / (1 + done / 8)
                    progress = f"\rEpoch: {epoch}, Batch: {step}, accuracy: {accuracy:.7f} loss: {loss:.7f}"
                loss_sum += 0.05 + self._vary(2.2) / (1 + done / 5)
                yield self._step(miss=done in (0, 1, steps)) + self._handler("iteration_completed", 0.1, progress)
            yield self._finish("running epoch", start, unit=" ms")
            yield self._handler("epoch_completed", handler_ms, "\n")

    def _step(self, *, miss: bool) -> str:
        self._now += self._vary(0.4)
        start = self._now
        opening = self._entry("Axon.Loop started batch step execution")
        return opening + self._call(_STEP, miss=miss) + self._finish("batch step execution", start)

    def _call(self, key: str, *, miss: bool) -> str:
        cache = "miss" if miss else "hit"
        return (
            self._timed(f"EXLA defn evaluation {key} cache {cache}", 2.5 if miss else 0.08)
            + self._timed(f"EXLA compilation {key} cache {cache}", 210 if miss else 0.03)
            + self._timed("EXLA device 0 lock", 0.03)
            + self._timed("EXLA execution on device 0", 3.2)
        )

    def _handler(self, event: str, typical_ms: float, output: str) -> str:
        fired = self._entry(f"Axon.Loop fired event :{event}")
        if not output:
            return fired + self._entry(f"Axon.Loop no handlers fired for event :{event}")
        self._now += self._vary(typical_ms)
        return fired + output + self._entry(f"Axon.Loop handled event :{event} with status :continue")

    def _timed(self, message: str, typical_ms: float) -> str:
        duration = self._vary(typical_ms)
        self._now += duration
        return self._entry(f"{message} in {_milliseconds(duration)}ms")

    def _finish(self, span: str, start: float, unit: str = "ms") -> str:
        return self._entry(f"Axon.Loop finished {span} in {_milliseconds(self._now - start)}{unit}")

    def _entry(self, message: str) -> str:
        seconds, milliseconds = divmod(int(self._now), 1000)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"
        return f"\n{clock} [debug] {message}\n"

    def _vary(self, typical: float) -> float:
        return typical * self._random.lognormvariate(0, 0.15)


def endless(random: Random) -> Iterator[str]:
    """A single run, so that a query on the default run covers the whole file."""
    return Loop(random).run(epochs=10**9, steps=500, handler_ms=40, log_every=50)
