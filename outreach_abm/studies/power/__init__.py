"""A trial's power, and the size that it needs."""
