"""The page Embedding maps."""
