import json

import pytest


def test_scores(command, fitted):
    fitted("x,y\n1,10\n2,20\n")
    files = {"new.csv": "x,actual\n1,10\n2,24\n2,NA\n"}
    assert "--target" in command("evaluate", "model.json", "new.csv", files=files, status=1).err
    flags = ("evaluate", "model.json", "new.csv", "--target", "actual")
    assert json.loads(command(*flags, "--json").out) == pytest.approx(
        {"rows": 3, "rows_used": 2, "accuracy": 0.5, "rmse": 8**0.5, "mae": 2, "r2": 1 - 8 / 49}
    )
    assert command(*flags, "--within", 0.2).out.split()[-5:] == ["2", "1.0000", "2.8284", "2", "0.8367"]


def test_json_has_no_infinity(command, fitted):
    fitted("x,y\n1,1e300\n")
    run = command("evaluate", "model.json", "new.csv", "--json", files={"new.csv": "x,y\n1,0\n1,1e-300\n"})
    assert json.loads(run.out)["r2"] is None
