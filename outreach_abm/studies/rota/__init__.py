"""The cheapest rota that meets every target."""
