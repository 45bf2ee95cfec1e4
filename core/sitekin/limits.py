"""How much one atlas, and one upload, may hold."""

LONGEST_SIDE_KM = 2_000
MOST_PIXELS = 2e9
UPLOAD_MB = 1_000
"""Of one file. `maxUploadSize` in app/server/streamlit.toml says the same."""
VISITOR_UPLOAD_MB = 50
"""Of one file, packed or not, on a read-only dashboard."""
UNPACKED_MB, UNPACKED_FILES = 4_000, 2_000
"""Of all that is uploaded for one input."""
