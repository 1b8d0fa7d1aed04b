"""The fewest staff that meet every target."""
