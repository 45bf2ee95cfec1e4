"""The dashboard: its server, its map and what its pages share."""
