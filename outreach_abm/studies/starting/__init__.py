"""Starting a scenario, and checking what it means."""
