"""Metrics accumulate as a run goes, in memory that does not grow with its length."""
