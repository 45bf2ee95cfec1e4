"""Pictures of an atlas: its base map, heat maps, embedding maps and towns."""
