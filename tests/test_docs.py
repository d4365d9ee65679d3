import doctest
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_tutorial(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8").replace("```", "\n")
    for printed in re.findall(r">>> print.*?(?=\n\n\n|\n>>>)", text, re.DOTALL):
        text = text.replace(printed, printed.replace("\n\n", "\n<BLANKLINE>\n"))
    failed, tried = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "tutorial", None, 0))
    assert (failed, tried > 10) == (0, True)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
