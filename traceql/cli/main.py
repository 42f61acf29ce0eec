"""The `traceql` process, from its arguments to its exit."""

import gc
import os
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from typing import NoReturn

from traceql.cli.arguments import parse_arguments
from traceql.cli.console import Console
from traceql.cli.failures import INTERRUPTED, status_of
from traceql.cli.interrupts import ENDING

_CLOSED_PIPE = 141  # what a shell reports for a program that SIGPIPE ended


class _NoPandas:
    """Arrow and DuckDB import pandas where it is installed, which can take as long as the answer does."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does without pandas", name=name)


def main() -> NoReturn:
    # Python has None for a stream that was closed before it started.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        setattr(sys, name, getattr(sys, name) or open(os.devnull, mode))  # noqa: SIM115
    options = parse_arguments(sys.argv[1:])
    for number in ENDING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _terminate)
    console = Console()
    try:
        status = status_of(lambda: _run(options, console), console)
    except BrokenPipeError:
        status = _CLOSED_PIPE
    except KeyboardInterrupt:  # a second one, while the first was being reported
        status = INTERRUPTED
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # The database is closed and its temporary files are gone. All that Python would still do is free memory.
    os._exit(status)


def _run(options: Namespace, console: Console) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for each core, and use none
    if options.command != "import":  # Dask may need it
        sys.meta_path.insert(0, _NoPandas())
    gc.disable()  # importing makes many objects, and no garbage
    from traceql.cli.commands import run_command

    gc.freeze()
    gc.enable()
    return run_command(options, console)


def _terminate(number: int, frame: object) -> NoReturn:
    """Unwind, so that no temporary file is left."""
    raise SystemExit(128 + number)
