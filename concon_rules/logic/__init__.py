"""Rules: what they mean, how they read in English, and how they compare."""
