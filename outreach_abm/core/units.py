"""Time is whole milliseconds of wall clock from 00:00 on the run's first day."""

SECOND_MS = 1_000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
WEEK_MS = 7 * DAY_MS

# Later than any run, yet exact as a float and safe to add to itself.
NEVER_MS = 2**52
