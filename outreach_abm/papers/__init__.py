"""Published studies, run again: a file for each paper."""
