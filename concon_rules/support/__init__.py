"""Plumbing that knows nothing of scenes or rules."""
