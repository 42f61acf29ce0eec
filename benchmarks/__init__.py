"""TraceQL beside its peers, in the same run and on the same inputs. Run `python -m benchmarks --help`."""
