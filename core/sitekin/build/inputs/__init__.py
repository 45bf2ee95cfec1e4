"""Finding and checking a build's inputs before any long work begins."""
