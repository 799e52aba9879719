"""Benchmarks of time, memory and model size."""
