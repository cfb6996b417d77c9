"""The HTML, style and script that the dashboard and the snapshot share. No Streamlit."""
