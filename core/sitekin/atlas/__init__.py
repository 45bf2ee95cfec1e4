"""The atlas on disk: its manifest, reading it and replacing it safely."""
