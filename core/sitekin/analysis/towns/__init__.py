"""Towns compared as distributions of cells."""
