"""Plotly figures: frames in, figures out. The dashboard and the snapshot both draw these."""
