"""The commands `evaluate` and `bench`."""
