"""Tables that could make a default fit, or what it says of itself, wrong."""

import numpy as np
import pandas as pd
import pytest

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor

MODELS = pytest.mark.parametrize("Model", [TreeRegressor, ScorecardRegressor])


def misses(model, X, y, weights=None, **more):
    """The shares below and above the 90% interval."""
    low, high = model.predict_interval(X, **more).T
    return np.average(y < low, weights=weights), np.average(y > high, weights=weights)


@MODELS
@pytest.mark.parametrize("seed", range(6))
def test_the_score_describes_the_model_returned(Model, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((30_000, 5))
    y = ((X[:, 1] > 0.5) != (X[:, 3] > 0.5)) + rng.normal(0, 0.1, len(X))
    model = Model().fit(X[:22_000], y[:22_000])
    assert model.score(X[22_000:], y[22_000:]) > model.tuning_.chosen.score - 0.04
    assert sum(misses(model, X[22_000:], y[22_000:])) < 0.13


@pytest.mark.parametrize("tune", [True, False])
def test_an_exact_interaction(tune):
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]).repeat(50, axis=0)
    y = (X[:, 0] != X[:, 1]) * 3.0
    assert TreeRegressor(tune=tune).fit(X, y).predict(X).tolist() == y.tolist()


@MODELS
def test_a_label_that_is_nearly_unique(Model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"street": [f"number {i}" for i in range(3000)], "rooms": rng.uniform(1, 9, 3000)})
    y = 10 * X.rooms.to_numpy() + rng.normal(0, 8, 3000)
    rows = np.r_[:1500, :40]
    model = Model().fit(X.iloc[rows], y[rows] + rng.normal(size=len(rows)))
    assert model.score(X[1500:], y[1500:]) > 0.85
    assert "number " not in model.to_text()


@MODELS
def test_a_weak_but_certain_effect_is_kept(Model):
    rng = np.random.default_rng(1)
    X = rng.random((50_000, 3))
    model = Model(criterion="poisson").fit(X, rng.poisson(np.where(X[:, 2] < 0.4, 0.11, 0.07)))
    assert model.tuning_.chosen.size <= 6
    assert model.predict([[0.5, 0.5, 0.1], [0.5, 0.5, 0.9]]) == pytest.approx([0.11, 0.07], abs=0.01)


@MODELS
def test_noise_gives_a_constant_and_says_why(Model):
    fits = [Model().fit(rng.random((500, 4)), rng.lognormal(size=500)) for rng in map(np.random.default_rng, range(10))]
    constant = [model for model in fits if not model.feature_importances_.any()]
    assert len(constant) >= 9
    assert all(model.tuning_.why_constant for model in constant)


@MODELS
def test_a_group_of_zeros_under_poisson(Model):
    y = np.r_[np.zeros(300), np.random.default_rng(0).poisson(12, 300)]
    model = Model(criterion="poisson").fit({"open": [False] * 300 + [True] * 300}, y)
    shut, trading = model.predict({"open": [False, True]})
    assert 0 < shut < 0.3
    assert trading == pytest.approx(y[300:].mean(), rel=0.02)


@pytest.mark.parametrize("model", [TreeRegressor(), TreeRegressor(leaf_model="linear"), ScorecardRegressor()])
@pytest.mark.parametrize("typo", [5e6, -5e6])
def test_one_mistyped_target_is_named_and_moves_nothing(model, typo):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    truth = 40 + 20 * (X[:, 0] > 0.3) + 10 * X[:, 1]
    y = truth + rng.normal(size=3000)
    y[77] = typo
    model.fit(X, y)
    assert np.abs(model.predict(X) - truth).mean() < 0.7
    assert (model.tuning_.extreme.row, model.tuning_.extreme.share) == (77, pytest.approx(1, abs=0.01))
    assert model.tuning_.chosen.error > 1e4  # The score is still that of the targets as given.
    assert np.median(np.diff(model.predict_interval(X))) < 6


@MODELS
def test_a_few_large_targets_that_a_column_foretells_are_believed(Model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": ["ship"] * 9 + ["bicycle"] * 11_991, "x": rng.random(12_000)})
    y = np.where(X.kind == "ship", 1e6, 100 + 50 * X.x) * rng.normal(1, 0.02, 12_000)
    assert Model().fit(X, y).predict(X[:1]) == pytest.approx(1e6, rel=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_a_large_leaf_stays_near_its_own_mean(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, 800, p=[0.6, 0.36, 0.04])
    X, y = np.c_[kind, rng.random((800, 2))], np.array([1, 30, 50_000])[kind] * rng.lognormal(0, 0.6, 800)
    model = TreeRegressor().fit(X, y)
    leaves = pd.Series(y).groupby(model.apply(X)).agg(["mean", "sem"])
    for rule in model.rules():
        assert rule.n_rows >= 5
        assert rule.n_rows < 20 or abs(rule.value - leaves["mean"][rule.node]) <= 3 * leaves["sem"][rule.node]


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_the_file_holds_no_rows_target(tmp_path, criterion):
    rng = np.random.default_rng(0)
    X = rng.random((400, 2))
    y = np.exp(4 * X[:, 0]) + rng.random(400)
    TreeRegressor(criterion=criterion).fit(X, y).save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert not [value for value in y.tolist() if repr(value)[:9] in text]


@MODELS
@pytest.mark.parametrize("values", [(0, 1), (0, 0.3), (2.5, 7.25)])
def test_many_equal_targets_are_covered(Model, values):
    for rng in map(np.random.default_rng, range(4)):
        X, y = rng.random((4000, 2)), np.array(values)[(rng.random(4000) < 0.04) * 1]
        model = (Model() if Model is TreeRegressor else Model(combine="add")).fit(X, y)
        assert sum(misses(model, X, y)) < 0.1
        assert (
            0 <= model.predict_interval(X).min() <= model.predict_interval(X, 0.99).max() <= (1 if y.max() <= 1 else 9)
        )


@MODELS
def test_each_tail_of_a_skewed_amount_gets_half_of_the_misses(Model):
    rng = np.random.default_rng(3)
    X = rng.random((28_000, 2))
    y = rng.lognormal(3 + X[:, 0], 1.1)
    model = Model().fit(X[:8000], y[:8000])
    assert misses(model, X[8000:], y[8000:]) == pytest.approx((0.05, 0.05), abs=0.02)
    assert model.predict_interval(X, 0.99).min() >= 0


@MODELS
def test_coverage_counts_weight(Model):
    rng = np.random.default_rng(0)
    X, weights = rng.random((16_000, 2)), rng.choice([1, 20], 16_000, p=[0.7, 0.3])
    y = X[:, 0] + rng.normal(size=16_000) * np.sqrt(weights)
    model = Model().fit(X[:6000], y[:6000], weights[:6000])
    assert sum(misses(model, X[6000:], y[6000:], weights[6000:])) == pytest.approx(0.1, abs=0.025)


def policies(seed, n):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.integers(4, size=n) for name in ("age", "group", "district")})
    X["years"] = rng.uniform(0.1, 1, n)
    rate = 0.1 * np.exp(0.3 * X.group - 0.25 * X.age)
    return X, rng.poisson(rate * X.years), rate


@MODELS
@pytest.mark.parametrize("aggregated", [False, True])
def test_rates_add_up_and_do_not_depend_on_aggregation(Model, aggregated):
    X, claims, rate = policies(0, 60_000)
    table = X.assign(claims=claims)
    if aggregated:
        table = table.groupby(["age", "group", "district"], as_index=False).sum()
    model = Model(criterion="poisson").fit(table.drop(columns="claims"), table.claims, exposure="years")
    assert model.predict(X) @ X.years == pytest.approx(claims.sum(), rel=0.005)
    assert np.abs(model.predict(X) / rate - 1).mean() < 0.15


@MODELS
def test_an_interval_for_a_count_is_for_the_rows_exposure(Model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(12_000), "hours": rng.choice([3.0, 300.0], 12_000)})
    y = rng.poisson((2 + 3 * (X.x > 0.5)) * X.hours)
    model = Model(criterion="poisson").fit(X[:4000], y[:4000], exposure="hours")
    for hours in (3, 300):
        rows = (X.hours == hours) & (X.index >= 4000)
        assert 0.04 < sum(misses(model, X[rows], y[rows])) < 0.14


@MODELS
def test_a_model_of_rare_events_covers_a_much_longer_exposure(Model):
    X, claims, _ = policies(0, 60_000)
    model = Model(criterion="poisson").fit(X, claims, exposure="years")
    X, claims, rate = policies(1, 20_000)
    assert sum(misses(model, X, claims)) < 0.1
    below, above = misses(model, X, np.random.default_rng(0).poisson(100 * rate), exposure=100)
    assert 0.01 < below < 0.08
    assert 0.01 < above < 0.08


@pytest.mark.parametrize("model", [TreeRegressor(), TreeRegressor(leaf_model="linear"), ScorecardRegressor()], ids=str)
@pytest.mark.parametrize("n_yeses", [0, 1, 500, 1000])
def test_a_probability_is_never_certain(model, n_yeses):
    x = np.arange(1000.0)[:, None]
    found = model.fit(x, x[:, 0] < n_yeses).predict(x)
    assert 0 < found.min() <= found.max() < 1
    assert found.sum() == pytest.approx(n_yeses, rel=0.01, abs=1.1)


@MODELS
@pytest.mark.parametrize("seed", range(3))
def test_the_probabilities_of_one_positive_add_up_to_one(Model, seed):
    X = np.random.default_rng(seed).random((1000, 3))
    assert Model().fit(X, np.arange(1000) == 7).predict(X).sum() == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(("n_left", "positive"), [(440, "left"), (490, None), (510, None), (560, "stayed")])
def test_the_rarer_label_is_positive_only_where_it_is_plainly_so(n_left, positive):
    x = np.arange(1000.0)[:, None]
    y = np.where(x[:, 0] < n_left, "left", "stayed")
    if positive is None:
        with pytest.raises(PlaintreeError, match="positive="):
            TreeRegressor().fit(x, y)
    else:
        assert TreeRegressor().fit(x, y).model_.positive == positive


@MODELS
def test_a_column_that_gives_the_target_is_called_a_leak(Model, recwarn):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.uniform(40, 200, 2000), "age": rng.uniform(0, 90, 2000)})
    price = 1000 * X.area * rng.lognormal(0, 0.3, 2000)
    Model().fit(X, price)
    assert not recwarn.list
    with pytest.warns(UserWarning, match="'euros' alone .* may be a leak"):
        Model().fit(X.assign(euros=1.17 * price), price)
