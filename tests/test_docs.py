import re
import subprocess
import sys
from pathlib import Path

import pytest
from scenes import demo

from facecore.io.video_writer import write_video

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def code_of(name):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", PAGES[name].read_text(encoding="utf-8"), re.M | re.S))


@pytest.mark.parametrize("name", [name for name in PAGES if code_of(name)])
def test_the_code_on_a_page_runs(name, tmp_path):
    write_video(tmp_path / "signing.mp4", demo().frames, demo().fps)
    result = subprocess.run([sys.executable, "-c", code_of(name)], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[name].read_text(encoding="utf-8"))
    assert [link for link in links if not (PAGES[name].parent / link).exists()] == []
