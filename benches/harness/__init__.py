"""Code that the benchmarks share: datasets, baselines, scores, timing and the command line."""
