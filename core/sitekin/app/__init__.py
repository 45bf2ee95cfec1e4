"""The dashboard: its server, the components that pages share, and a package for each page."""
