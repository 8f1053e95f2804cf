"""What the user reads: the summary, the JSON report and the pages."""
