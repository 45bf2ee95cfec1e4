"""For researchers: evaluations of an atlas's encoders, and benchmarks of Earth embeddings."""
