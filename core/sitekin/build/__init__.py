"""From input files to an atlas, a tile at a time."""
