import re
import tomllib
from pathlib import Path

from graphdoor.experiment.sweeps.grid import make_grid

DOCS = Path(__file__).parents[1] / "docs"


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(snippets("python.md", "python")), names)
    assert (tmp_path / "my-run" / "report.html").is_file()
    assert names["homophily"].shape == (3000,)


def test_the_example_grid_is_valid():
    (text,) = snippets("sweeps.md", "toml")
    assert len(make_grid(tomllib.loads(text)).cells) == 2 * (9 + 4)
