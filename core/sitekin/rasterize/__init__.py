"""From shapes and rasters to the pixels of a layer."""
