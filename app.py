"""The dashboard, for `streamlit run app.py`. `sitekin app` runs the same from any folder."""

import streamlit as st
from starlette.middleware import Middleware

from sitekin.app.server.access import limit_uploads
from sitekin.app.server.library import Library
from sitekin.app.server.main import entry_point
from sitekin.app.server.routes import routes

library = Library()
# Streamlit looks for this call in the text of the file.
app = st.App(entry_point(library), routes=routes(library), middleware=[Middleware(limit_uploads)])
