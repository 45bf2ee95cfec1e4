"""From rasters, vectors and OpenStreetMap to layers on one metric grid."""
