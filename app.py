"""The dashboard, for `streamlit run app.py`. `sitekin app` runs the same from any folder."""

import streamlit as st
from starlette.middleware import Middleware

from sitekin.ui.access import limit_uploads
from sitekin.ui.library import Library
from sitekin.ui.routes import routes
from sitekin.ui.server import entry_point

library = Library()
# Streamlit looks for this call in the text of the file.
app = st.App(entry_point(library), routes=routes(library), middleware=[Middleware(limit_uploads)])
