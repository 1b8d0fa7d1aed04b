"""The `outreach` command: parse, call a study, show."""
