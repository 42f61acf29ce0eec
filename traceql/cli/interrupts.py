"""Ctrl-C during a query. Python acts on a signal only once DuckDB returns, so a thread has to stop DuckDB."""

import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

ENDING = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_STOPPING = {signal.SIGINT, *ENDING}
_AGAIN = 0.05  # seconds; the signal may come just before a query starts


@contextmanager
def cancelling(interrupt: Callable[[], None]) -> Iterator[None]:
    """Within this, a signal to stop calls `interrupt` at once."""
    heard, told = socket.socketpair()  # a pipe would not do on Windows
    told.setblocking(False)
    done, signals = Event(), set[int]()

    def watch() -> None:
        while numbers := heard.recv(64):
            signals.update(_STOPPING & set(numbers))
            while signals and not done.is_set():
                with suppress(Exception):  # the query's connection may be closing under it
                    interrupt()
                done.wait(_AGAIN)

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    before = signal.set_wakeup_fd(told.fileno())
    try:
        try:
            yield
        finally:
            done.set()
            signal.set_wakeup_fd(before)
            told.close()
            watcher.join()
            heard.close()
    except Exception:
        for number in signals:  # DuckDB may have swallowed it, and raised an error of its own
            signal.raise_signal(number)
        raise
