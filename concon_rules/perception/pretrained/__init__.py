"""A pretrained object detector as the perceiver.

`files` fetches it, `model` runs it, `cache` keeps its boxes, and `detector` makes percepts of them.
"""
