"""What outlives a task: counts, a few exemplars, and the bounds that those set on rules that come up later."""
