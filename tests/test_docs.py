import doctest
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if ">>> " in page.read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples(monkeypatch, tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8").replace("```", "\n")
    for printed in re.findall(r">>> print.*?(?=\n\n\n|\n>>>)", text, re.DOTALL):
        text = text.replace(printed, printed.replace("\n\n", "\n<BLANKLINE>\n"))
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0))
    assert (failed, tried > 0) == (0, True)


def test_the_pages_with_examples_are_run():
    assert {"tutorial.md", "rates.md", "steering.md"} <= {page.name for page in PAGES}


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
