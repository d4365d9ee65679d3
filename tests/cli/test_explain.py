import json

import pytest

from plaintree import load

ROW = {"sex": "male", "age": 34, "state": "Oklahoma", "politics": "moderate"}


def test_it_prints_the_librarys_explanation(command, people):
    run = command("explain", "model.json", "Sex=MALE", "age=34", "state= oklahoma", "politics=moderate")
    assert run.out == f"{load('model.json').explain(ROW)}\n"


def test_json(command, people):
    facts = json.loads(command("explain", "model.json", *(f"{k}={v}" for k, v in ROW.items()), "--json").out)
    assert (facts["path"], round(facts["prediction"])) == (load("model.json").explain(ROW).path, 40227)
    assert facts["steps"][0]["value"] == 34


def test_gaps_unseen_levels_and_equals_signs(command, fitted):
    fitted("a=b,y\nx=1,0\nx=1,0\nx=2,9\n")
    assert "THEN 9" in command("explain", "model.json", "a=b=x=2").out
    assert "zz (unseen" in command("explain", "model.json", "a=b=zz").out
    assert "or missing" in command("explain", "model.json", "a=b=").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "also uses 'age'"),
        (["agee=3"], "Did you mean 'age'?"),
        (["age"], "not name=value"),
        (["age=1", "AGE=2"], "twice"),
        (["age=old"], "column 'age' has 'old'"),
        (["age=1", "--interval", "0.9"], "tuning on"),
    ],
)
def test_refusals(command, fitted, arguments, message):
    fitted("age,y\n1,0\n2,9\n")
    assert message in command("explain", "model.json", *arguments, status=1).err


def test_the_interval_is_for_the_exposure_given(command):
    table = "kind,years,claims\n" + "".join(f"{'ab'[i % 2]},{1 + i % 3},{i % 2 * 3 + i % 5}\n" for i in range(120))
    flags = ["--target", "claims", "--exposure", "years", "--criterion", "poisson", "--out", "model.json"]
    command("fit", "data", *flags, files={"data": table})
    for years in (100, None):
        run = command("explain", "model.json", "kind=b", *[f"years={years}"] * bool(years), "--json")
        expected = load("model.json").predict_interval({"kind": "b"}, exposure=years)[0]
        assert json.loads(run.out)["interval"] == expected.tolist()
