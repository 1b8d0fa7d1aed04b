"""Settings from a call log, and parameters from observed metrics."""
