"""The dashboard: its server, the components that pages share, and a module for each page."""
