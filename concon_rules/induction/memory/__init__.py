"""What outlives a task: its `totals`, the `table` of hypotheses' counts, `exemplars`, and the user's `constraints`.

From those come the `bounds` on a rule that was never counted. `knowledge` holds them all for the model.
"""
