"""The only Streamlit code of the library: cached data, filters and the widgets that pages share."""
