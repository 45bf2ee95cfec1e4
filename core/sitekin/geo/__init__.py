"""Where things are: S2 cells, the pixel grid and distances on the globe."""
