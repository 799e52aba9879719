"""Benchmarks of held-out loss and calibration, one script for each task."""
