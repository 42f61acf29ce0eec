"""`python -m traceql`."""

from traceql.cli.main import main

main()
