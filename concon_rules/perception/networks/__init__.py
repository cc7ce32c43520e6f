"""The detector and the classifier: their `layers`, their `training`, and `inference` with them."""
