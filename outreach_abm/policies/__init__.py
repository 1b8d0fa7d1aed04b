"""Controllers decide who gets which action."""
