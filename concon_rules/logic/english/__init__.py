"""Rules in English, both ways: the `parser` reads back whatever the `writer` says.

Each kind of term and condition has its own grammar. It builds on `spelling` and `tokens`, and on the noun `phrases`.
"""
