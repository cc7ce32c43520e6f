"""How rules are weighed. docs/method.md writes the model down, and `constants` has all of its numbers."""
