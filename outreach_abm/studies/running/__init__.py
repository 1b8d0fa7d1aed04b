"""What every study that simulates shares: its options, its arms, and the one runner."""
