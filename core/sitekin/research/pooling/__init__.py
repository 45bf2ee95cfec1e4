"""The benchmark of ways to pool pixel embeddings."""
