"""What is reported of a ranking: the rule, its rivals, the evidence for each part, and the shortcuts."""
