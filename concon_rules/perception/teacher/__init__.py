"""Labels without annotations: `geometry` names the easy objects, and `gloss` their material."""
