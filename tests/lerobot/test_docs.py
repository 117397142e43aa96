import re
import shlex

import pytest

from jaxenvs import cli
from tests.helpers import ROOT


@pytest.mark.parametrize("page", ["lerobot.md", "datasets.md"])
def test_a_page_s_recordings_and_python_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / page).read_text()
    for command in re.findall(r"^jaxenvs (.*)", text, re.MULTILINE):
        assert cli.main(shlex.split(command)) == 0
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
