"""Plain functions on arrays and data frames."""
