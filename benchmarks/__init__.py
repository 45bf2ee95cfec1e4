"""Benchmarks that run from a clone."""
