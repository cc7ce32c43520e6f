"""How rules are weighed. docs/verdict.md writes the model down, and `constants` has all of its numbers."""
