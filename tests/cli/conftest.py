from pathlib import Path
from types import SimpleNamespace

import pytest

from plaintree.cli.app import run

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def command(tmp_path, monkeypatch, capsysbinary):
    """Run the command in an empty folder, after writing any `files` there, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("plaintree.cli.fit.share_compiling", lambda *_: None)

    def command(*arguments, status=0, files=()):
        for name, text in dict(files).items():
            Path(name).write_bytes(text.encode())
        found = run([str(argument) for argument in arguments])
        out, err = capsysbinary.readouterr()
        assert found == status, err.decode()
        return SimpleNamespace(out=out.decode(errors="replace"), err=err.decode(), raw=out)

    return command


@pytest.fixture
def fitted(command):
    """Fit `model.json` exactly to the text of a file."""

    def fitted(text, *arguments, target="y"):
        plain = ("--target", target, "--no-tune", "--out", "model.json")
        return command("fit", "train.csv", *plain, *arguments, files={"train.csv": text})

    return fitted


@pytest.fixture
def people(command):
    """Fit `model.json` to the people example, and give the paths of its two files."""
    train, test = EXAMPLES / "people_train.csv", EXAMPLES / "people_test.csv"
    plain = ("--no-tune", "--max-depth", 5, "--category-splits", "one")
    command("fit", train, "--target", "income", *plain, "--out", "model.json")
    return SimpleNamespace(train=train, test=test)
