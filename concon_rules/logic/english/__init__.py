"""Rules in English, both ways: the `parser` reads back whatever the `writer` says."""
