"""A build's stages, each from files to files."""
