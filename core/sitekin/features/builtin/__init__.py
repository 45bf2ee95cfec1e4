"""The built-in features. Each module here declares one, as its `SPEC`."""
