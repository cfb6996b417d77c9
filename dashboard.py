"""`streamlit run dashboard.py` starts the dashboard. The pages are in pages/."""

from speedstats.ui.router import route

route()
