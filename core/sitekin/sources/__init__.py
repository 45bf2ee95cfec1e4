"""Open data: one module for each provider, over a cache of downloads."""
