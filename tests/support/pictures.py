"""Runs `halo plot`, and looks into the figure that it made."""

from unittest import mock

from halo.plot import picture

from .command import halo as command


def plot(*arguments):
    """The axes that the command drew in: those of the data, then any colour bar."""
    made, figure_of = [], picture.figure_of
    with mock.patch.object(picture, "figure_of", lambda *a: made.append(figure_of(*a)) or made[0]):
        result = command("plot", *arguments)
    assert result.status == 0, result.stderr
    return made[0][0].axes


def refusal(*arguments):
    result = command("plot", *arguments)
    assert result.status == 2, result.stderr
    return result.stderr


def ticks(axis):
    """The text of each tick, and where it stands."""
    texts = (each.get_text() for each in axis.get_ticklabels())
    return dict(zip(texts, axis.get_ticklocs().tolist(), strict=True))
