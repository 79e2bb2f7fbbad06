"""GAMLA Explorer. Start it with `gamla app`, or with `streamlit run app.py` in a checkout."""

import streamlit as st

from gamla_core.ui import server, shell

app = st.App(shell.main, **server.options())
