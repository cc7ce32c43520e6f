"""Drawing takes most of a report's time, and half of a small fit's."""

from contextlib import contextmanager
from unittest import mock


@contextmanager
def undrawn():
    """Every file is still written, but a report's figures are only built, and a run's pictures are tiny and bare."""
    with (
        mock.patch("concon_rules.reporting.figures.rendered", lambda *_: b"%PDF /Producer (Matplotlib)"),
        mock.patch("concon_rules.perception.drawing._SIDE", 32),
        mock.patch("PIL.ImageDraw.ImageDraw.text", lambda *_, **__: None),
    ):
        yield
