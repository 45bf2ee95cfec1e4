"""The page Compare towns."""
