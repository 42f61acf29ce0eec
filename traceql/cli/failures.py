"""What the user is told when something goes wrong, and the exit status for it."""

import os
from collections.abc import Callable

from traceql import errors
from traceql.cli.console import Console

FAILED_ASSERT, ERROR, INTERRUPTED = 1, 2, 130


def status_of(work: Callable[[], int | None], console: Console) -> int:
    """Do the work, and report whatever it raises but a closed pipe. TRACEQL_DEBUG lets a fault's traceback through."""
    try:
        return work() or 0
    except BrokenPipeError:
        raise
    except KeyboardInterrupt:
        console.cancelled()
        return INTERRUPTED
    except errors.Error as error:
        console.error(error)
        return FAILED_ASSERT if isinstance(error, errors.AssertionFailed) else ERROR
    except MemoryError:
        console.error("there is not enough memory; `traceql import` makes a store, which needs less")
    except OSError as error:
        console.error(error)
    except Exception as error:
        if os.environ.get("TRACEQL_DEBUG"):
            raise
        console.error(f"a fault in TraceQL: {type(error).__name__}: {error}\nSet TRACEQL_DEBUG=1 to see where.")
    return ERROR
