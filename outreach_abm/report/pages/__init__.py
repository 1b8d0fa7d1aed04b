"""The HTML report: a file for each kind of study, and the sections that they share."""
