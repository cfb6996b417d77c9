"""The floor for the dashboard's speed: one input and one Plotly chart."""

import plotly.graph_objects as go
import streamlit as st

first = st.number_input("From PR", value=None, step=1) or 0
st.plotly_chart(go.Figure(go.Scatter(x=list(range(first, first + 100)), y=[n % 7 for n in range(100)])))
