"""Pictures of an atlas: the base map and the similarity heat map."""
