"""GAMLA Explorer. Start it with `gamla app`, or with `streamlit run app.py` in a checkout."""

import os

import streamlit as st

from gamla_core.ui import server, shell

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as `gamla` does, before torch loads
app = st.App(shell.main, **server.options())
