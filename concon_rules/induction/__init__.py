"""Objects to rules. Knows nothing of images or torch."""
