"""Each loss against scikit-learn's formula for it."""

from functools import partial

import numpy as np
import pytest
from sklearn import metrics

from plaintree.fit import losses
from plaintree.model.links import LOG

DEVIANCES = [losses.SquaredError(), losses.Poisson(), losses.Gamma(), losses.Tweedie(1.3)]


@pytest.mark.parametrize("unit", [1.0, 64.0])
@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        (losses.SquaredError(), metrics.root_mean_squared_error),
        (losses.Brier(), metrics.mean_squared_error),
        (losses.AbsoluteError(), metrics.mean_absolute_error),
        (losses.Quantile(0.8), partial(metrics.mean_pinball_loss, alpha=0.8)),
        (losses.Poisson(), metrics.mean_poisson_deviance),
        (losses.Gamma(), metrics.mean_gamma_deviance),
        (losses.Tweedie(1.3), partial(metrics.mean_tweedie_deviance, power=1.3)),
    ],
)
def test_the_reported_error_is_scikit_learns_in_any_unit(loss, reference, unit):
    y, predictions = np.random.default_rng(0).gamma(2, 50, (2, 200))
    y[:20] *= loss.refuses(np.zeros(1))[0]
    mean_loss = loss.row_losses(y / unit, predictions / unit).mean()
    assert loss.error(mean_loss, unit) == pytest.approx(reference(y, predictions), rel=1e-12)


@pytest.mark.parametrize("loss", DEVIANCES)
def test_the_pull_is_the_slope_of_half_the_loss(loss):
    y, predictions = np.random.default_rng(1).gamma(2, 3, (2, 50))
    step = 1e-6
    moved = [predictions * np.exp(each) if loss.link == LOG else predictions + each for each in (-step, step)]
    slope = (loss.row_losses(y, moved[0]) - loss.row_losses(y, moved[1])) / (4 * step)
    assert loss.newton(y, predictions)[0] == pytest.approx(slope, rel=1e-5, abs=1e-7)
