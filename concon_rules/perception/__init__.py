"""Images to objects. Knows nothing of rules."""
