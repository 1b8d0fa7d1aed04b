"""Decision rules learned from a sequential trial."""
