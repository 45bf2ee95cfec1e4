"""The dashboard, for `streamlit run app.py`. `sitekin app` runs the same from any folder."""

import streamlit as st

from sitekin.ui.library import Library
from sitekin.ui.routes import routes
from sitekin.ui.server import entry_point

library = Library()
app = st.App(entry_point(library), routes=routes(library))
