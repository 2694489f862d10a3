"""Every command and snippet in the manual and the help runs, with each long loop cut short."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import save_file

import graphdoor as gd
from graphdoor import registry
from graphdoor.base.plugins import from_file
from graphdoor.cli.main import app, main
from graphdoor.evaluation.sweeps.grid import make_grid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES.remove(ROOT / "docs/deploying.md")  # Its steps build on each other; see test_serving.py.


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(parent=app, path=()):
    for name in parent:
        if not name.startswith("-"):
            yield (*path, name), parent[name]
            yield from commands(parent[name], (*path, name))


COMMANDS = dict(commands())
LINES = [
    line
    for page in PAGES
    for block in snippets(page, "sh")
    for line in block.replace("\\\n", " ").splitlines()
    if line.startswith("graphdoor ") and "--scheduler" not in line  # See test_sweeps.py for that.
] + [line for command in COMMANDS.values() for line in re.findall("Example: (.*)", command.help)]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the examples name."""
    folder, graph = tmp_path_factory.mktemp("desk"), gd.synthetic(nodes=600, classes=2)
    rng, labels = np.random.default_rng(0), graph.labels
    nodes = {"id": graph.ids, "fraud": labels, "age": rng.integers(18, 60, 600) + 20 * labels}
    for name in ("shop", "shop-last-year", "my-graph", "supplier-graph"):
        (folder / name).mkdir()
        pl.DataFrame(nodes | {"plan": rng.choice(["a", "b"], 600)}).write_csv(
            folder / name / "nodes.csv"
        )
        pl.DataFrame(graph.edges.as_pairs().T, ["source", "target"]).write_csv(
            folder / name / "edges.csv"
        )
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copytree(ROOT / "tests/stored/format-1-sweep", folder / "results/my-sweep")
    (folder / "grid.toml").write_text('data = "synthetic"\nseeds = 1\n[percba]\n')
    data = gd.to_pyg(gd.load("synthetic"))
    net = from_file(f"{ROOT}/examples/model.py:Net")(data.num_features, int(data.y.max()) + 1)
    optimiser = torch.optim.Adam(net.parameters(), 0.02)
    for _ in range(30):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(net(data.x, data.edge_index), data.y).backward()
        optimiser.step()
    save_file(net.state_dict(), folder / "vendor.safetensors")
    gd.export(
        gd.Krait(), gd.PromptTuning(rounds=1, pretrain_steps=0), "synthetic", folder / "supplied"
    )
    return folder


@pytest.fixture(scope="module")
def short_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache-of-short-runs")


@pytest.fixture
def briefly(desk, short_cache, tmp_path, monkeypatch):
    shutil.copytree(desk, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("GRAPHDOOR_CACHE", str(short_cache))
    monkeypatch.setattr("graphdoor.base.progress.range", lambda n: range(min(n, 2)), raising=False)
    monkeypatch.setattr("graphdoor.auditing.audit.applicable_attacks", lambda victim: ["sba"])
    monkeypatch.setattr("graphdoor.attacks.base.HOST_SHARES", (0.001,))
    for module in ("evaluation.run", "evaluation.sweeps.engine", "auditing.audit"):
        monkeypatch.setattr(f"graphdoor.{module}.affordable_jobs", lambda _: 1)


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize(
    "line", sorted({" ".join(shlex.split(line, True)): line for line in LINES}.values())
)
def test_a_command_runs(line, real, monkeypatch, capsys):
    real("cora")
    words = shlex.split(line, comments=True)[1:]
    words += ["--seeds", "1"] * (words[0] == "run" and "--help" not in words)
    if words[0] == "reproduce":  # Thousands of trials are planned and reported, but not run.
        monkeypatch.setattr("graphdoor.evaluation.sweeps.engine._run_missing", lambda *_: None)
        assert main(words) == 2
        assert capsys.readouterr().err.endswith("Not run yet.\n")
    else:
        assert main(words) in ((0, 1, 3) if words[0] in ("scan", "audit") else (0,)), (
            capsys.readouterr().err
        )


@pytest.mark.usefixtures("briefly")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_python_runs(page):
    blocks = [block for block in snippets(page, "python") if "SLURM" not in block]
    exec("\n".join(blocks), names := {})
    assert bool(names.keys() & {"gd", "Defense"}) == bool(blocks)


def test_the_example_grid_is_valid():
    (text,) = snippets(ROOT / "docs/sweeps.md", "toml")
    assert len(make_grid(tomllib.loads(text)).cells) == 2 * (9 + 4)


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_a_command_has_an_example_and_help_for_each_option(path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main([*path, "--help"]) == 0
    shown = capsys.readouterr().out
    assert "Example: graphdoor" in shown
    assert max(map(len, shown.splitlines())) <= 80
    if COMMANDS[path].default_command:
        options = COMMANDS[path].assemble_argument_collection(parse_docstring=True)
        assert [
            option.name for option in options if option.show and not option.parameter.help
        ] == []


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"::: graphdoor\.(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    listed += [entry.class_name for kind in registry.METHODS.values() for entry in kind.values()]
    assert sorted(listed) == sorted(gd.__all__)
