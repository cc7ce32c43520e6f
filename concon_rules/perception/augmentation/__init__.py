"""Training batches, made by pasting `sprites`: `windows` for the detector, and `crops` for the classifier."""
