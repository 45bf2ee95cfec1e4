"""The web server: the Streamlit app, its routes and caches, and who may do what."""
