"""Objects to rules, by inductive logic programming over a stream of tasks. Knows nothing of images or torch.

`learner` is the public face, and `stream` the step from one task to the next. For each class, a `contest` has the
`search` propose hypotheses, counts them into the `memory`, has the `model` rank them, and gives a `verdict`. The
search and the scores see a condition only as bits and a length, and ask its kind for anything else.

`logic` defines term, pattern, condition, clause and formula. The further terms are:

topic        what a term speaks of: a word, or the high or low end of a quantity
hypothesis   a formula for one class, with a row in the `Table`
incumbent    a hypothesis that led after the earlier tasks
demand       one thing that a rule asks for: a condition, or a word, count, half or relation in one
wider        more general: a rule without one of its demands. A narrower rule is more specific
plain        without an absence
cue          the rule that predicts one task's labels best: the truth, or a shortcut
leaning      asking for some task's shortcut
totals       the counts that are remembered of a task in place of its scenes
exemplar     a scene in the replay buffer
measured     counted on a task's scenes, or proved from its totals. Otherwise a hypothesis has only bounds there
confirmed    measured on a task that did not propose it

A rule's errors are its false positives and its misses (false negatives). Scores and description lengths are in nats.
"""
