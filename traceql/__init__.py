"""TraceQL: a query language and embedded database for the logs and traces of ML runtimes."""
