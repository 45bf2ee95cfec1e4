"""Search results as files and as maps for notebooks."""
