"""The benchmarks. Run one from the repository root: `python -m benches.accuracy.partition`."""
