"""What a dashboard's visitors may do."""

import os

import streamlit as st

from sitekin.config import READ_ONLY


def is_private() -> bool:
    """Whether only this computer can reach the dashboard. Others may not name folders or models."""
    return st.get_option("server.address") in ("127.0.0.1", "::1", "localhost")


def is_read_only() -> bool:
    """Whether building, launching, cancelling and deleting are turned off."""
    if chosen := os.environ.get(READ_ONLY, "").strip().lower():
        return chosen not in ("0", "no", "false", "off")
    return not is_private()


def may_start(what: str) -> bool:
    """Whether a page may offer to start something. If not, it says so."""
    if is_read_only():
        st.caption(f":material/lock: This dashboard is read-only, so {what}.")
    return not is_read_only()
