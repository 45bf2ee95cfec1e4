"""Drawing Plotly's charts."""

import streamlit as st
from plotly.graph_objects import Figure


def show_chart(figure: Figure, key: str) -> None:
    """Draws a chart without Plotly's toolbar."""
    st.plotly_chart(figure, key=key, config={"displayModeBar": False})
