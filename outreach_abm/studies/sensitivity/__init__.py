"""Which assumptions move the answer."""
