"""TraceQL text in, SQL tree out. Knows nothing of formats and runs nothing."""
