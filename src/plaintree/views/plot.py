"""The picture of either kind of model."""

from matplotlib.figure import Figure

from plaintree.errors import PlaintreeError
from plaintree.model.fitted import Model
from plaintree.model.tree import Tree
from plaintree.views.drawing import saved
from plaintree.views.effects_plot import plot_effects
from plaintree.views.tree_plot import plot_tree


def plot(model: Model) -> Figure:
    return plot_tree(model) if isinstance(model.predictor, Tree) else plot_effects(model)


def picture(model: Model, format: str) -> bytes:
    """The plot as an "svg" or a "png" file."""
    if format not in ("svg", "png"):
        raise PlaintreeError(f"A picture is 'svg' or 'png', not {format!r}.")
    return saved(plot(model), format, 160)
