"""`traceql repl`."""
