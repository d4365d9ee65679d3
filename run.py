"""Set plaintree up in .venv, then run its example, its tests or its linters.

python3 run.py example | test [pytest arguments] | lint
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PEOPLE = "examples/people_train.csv --target income --test examples/people_test.csv --out model.json"
TASKS = {
    "example": (
        ".",
        [f"plaintree fit {PEOPLE}", "plaintree explain model.json sex=male age=34 state=Oklahoma politics=moderate"],
    ),
    "test": (".[test]", ["pytest"]),
    "lint": (".[all,lint]", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
}


def run(program: str, *arguments: str) -> None:
    print("$", program, *arguments, flush=True)
    if status := subprocess.call([str(BIN / program), *arguments], cwd=ROOT):
        sys.exit(status)


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS or sys.version_info < (3, 11):
        sys.exit(f"{__doc__}\nIt needs Python 3.11 or later.")
    if not BIN.exists():
        venv.create(BIN.parent, with_pip=True)
    requirement, commands = TASKS[task]
    run("python", "-m", "pip", "install", "-qq", "--editable", requirement)
    for command in commands:
        run(*command.split(), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
