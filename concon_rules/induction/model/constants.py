"""Every statistical constant of the learner, but for the costs of rules in `logic.language`. Evidence is in nats."""

PRIOR_COUNT = 0.5  # added to each count behind a rate: Jeffreys' prior

# How much evidence is enough.
CLOSE = 3.0  # odds of 20 to 1. A rule that is no further behind is a rival
CLEAR = 6.0  # odds of 400 to 1. An effect with this much evidence is taken to be real
LENGTH_TO_PREDICT = 0.5  # the share of its length that counts against a rule that need not be true, only predict

# Noise.
NOISIEST = 1 / 3  # the largest share of wrong labels under which a rule can still be said to fit
MOST_MISREAD = 0.05  # the largest share of a class's scenes in which misreading turns one condition
MISREAD_SLACK = 3.0  # misreading can cost equally true rules this many times as many errors as one another
FAINT = 0.01  # a reading to which the perceiver gives less is as good as ruled out

# Shortcuts. A condition's lift is the share of the positives that it holds of, less the share of the negatives.
LEAST_LIFT = 0.2  # a balanced accuracy of 60%: less is not worth naming
ABSENT = 0.2  # a lift or a frequency that falls to this share of itself has gone
NEARLY = 0.5  # a plainer form with this share of a shortcut's evidence may be the shortcut itself

# Among several classes, where no rule holds: the odds that one word was misread, and that an object was missed.
WORD_ODDS, OBJECT_ODDS = 0.02, 0.1
