import re

import pytest

from tests.helpers import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_LEROBOT = ("lerobot.md", "datasets.md")  # tests/lerobot runs these


def code(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.parametrize("page", [p for p in PAGES if code(p) and p.name not in NEED_LEROBOT], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text(code(page) + "\nprint('the end')\n")
    assert run_python("page.py", cwd=tmp_path).endswith("the end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?://)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
