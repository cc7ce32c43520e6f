"""Objects, the words for them, and how users write them down."""
