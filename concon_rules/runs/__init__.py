"""The continual pipeline, which joins perception and induction, and its saved runs."""
