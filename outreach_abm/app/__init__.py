"""The browser app. It gathers settings, calls a study, and shows that study's report."""
