import numpy as np
import pandas as pd
import pytest
from random_trees import probes

from plaintree import ScorecardRegressor, TreeRegressor

pytest.register_assert_rewrite("runtimes")


@pytest.fixture(scope="session")
def tuned():
    """Default fits on dates in a zone, rare levels and gaps, each with rows to try that reach past its last date."""
    rng, n = np.random.default_rng(1), 2000
    sold = pd.date_range("2022-01-01", periods=n, freq="13h", tz="America/New_York")
    area, years = rng.normal(size=n).round(2), rng.uniform(0.2, 2, n)
    town = [*rng.choice(["Leeds", "leeds", "York"], n - 40), *map(str, range(40))]
    X = pd.DataFrame({"sold": sold, "area": np.where(rng.random(n) < 0.1, np.nan, area), "town": town})
    signal = (sold.day_of_week > 4) + 0.7 * (sold.hour < 9) + 0.5 * area + 0.8 * (X.town == "leeds") + np.arange(n) / n
    amounts, counts = signal + rng.normal(0, 0.3, n), rng.poisson(years * np.exp(signal))
    fits = []
    for estimator in (TreeRegressor, ScorecardRegressor):
        fits.append(estimator().fit(X, amounts))
        fits.append(estimator().fit(X, np.where(amounts > 1.3, "yes", "no")))
        fits.append(estimator(criterion="poisson").fit(X.assign(years=years), counts, exposure="years"))
    assert all(fit.model_.columns[fit.model_.predictor.used[-1]].part for fit in fits)
    return [(fit, probes(fit.model_, 120)) for fit in fits]
