"""What Streamlit runs, from the top, each time that anything on the page changes."""

from outreach_abm.app.page import show_page

if __name__ == "__main__":
    show_page()
