"""Benchmarks of the choices that researchers make about embeddings."""
