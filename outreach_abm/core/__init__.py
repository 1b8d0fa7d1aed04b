"""Time units, keyed draws, record types and the error type."""
