"""Reports of saved runs and comparisons. Reads only their folders, never the data."""
