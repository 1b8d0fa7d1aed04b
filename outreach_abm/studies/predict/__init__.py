"""How well surveys foresee lapses."""
