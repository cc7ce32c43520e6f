"""New confounded benchmarks in the Kaggle layout."""
