from importlib.metadata import version

import pytest

FILE = "x,z,y\n" + "".join(f"{x},{x % 3},{20 - x}\n" for x in range(12))


@pytest.mark.parametrize("name", ["fit", "predict", "explain", "show", "evaluate", "refit", "export"])
def test_each_command_is_listed_and_has_its_own_help(command, name):
    assert f"\n  {name} " in command("--help").out
    assert command(name, "-h").out.startswith(f"Usage: plaintree {name} ")


def test_help_lists_a_flag_under_its_section(command):
    sections = {block.partition(":")[0]: block for block in command("fit", "--help").out.split("\n\n")}
    assert "--max-lines" in sections["A scorecard"]
    assert "--max-lines" not in sections["A tree"] + sections["Options"]


def test_version(command):
    assert command("--version").out == f"plaintree {version('plaintree')}\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--max-dept", "3"], "--max-depth"),
        (["--max-depth", "deep"], "--max-depth"),
        (["--leaf-model", "cubic"], "linear"),
        (["--workers", "0"], "--workers"),
    ],
)
def test_a_malformed_flag_is_named(command, arguments, named):
    assert named in command("fit", "train.csv", "--target", "y", *arguments, status=2).err


def test_a_value_may_start_with_a_minus_or_be_zero(fitted):
    assert "x <" in fitted(FILE, "--monotonic-cst", "-1,0", "--n-jobs", "-1").out
    assert "x <" not in fitted(FILE, "--max-depth", "0").out


def test_a_usage_error_never_goes_among_the_results(command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stderr", None)
        assert command("fit", status=2).out == ""
