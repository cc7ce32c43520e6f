"""Which rules a task proposes: a pool of conditions, local searches over it, and what is made of their results."""
