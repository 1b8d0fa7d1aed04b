"""A policy's value from another's logged decisions."""
