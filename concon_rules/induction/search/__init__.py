"""Which rules a task proposes: a pool of conditions, local searches over it, and refinements of what they find."""
