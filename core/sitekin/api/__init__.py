"""The public Python API, which the command line and the dashboard use too."""
