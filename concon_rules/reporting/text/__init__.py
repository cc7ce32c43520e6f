"""What the commands print of a run, and the phrases that they share with the report."""
