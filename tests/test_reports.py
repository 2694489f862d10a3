import csv
import re
import shutil
from pathlib import Path

import pytest

import graphdoor as gd
from graphdoor.cli.main import main
from graphdoor.evaluation.document import Table
from graphdoor.evaluation.sweeps.store import Store
from graphdoor.papers import catalogue
from graphdoor.papers.reproduce import reproduction_document
from graphdoor.report.markup import as_csv, as_latex

STORED = Path(__file__).parent / "stored"
NAMES = ("<script>alert(1)</script>", "=1+1", "$a_b$ & \\c", "[x](y) | *z*")


@pytest.fixture(scope="module")
def folder(small, tmp_path_factory):
    folder, victim = tmp_path_factory.mktemp("run"), gd.SemiSupervised(epochs=9)
    gd.run(gd.PerCBA(hosts=9), victim, small.replace(class_names=NAMES), seeds=2, jobs=1).save(
        folder
    )
    gd.write_report(folder)
    return folder


def test_the_page_stands_alone_and_leads_with_its_verdict(folder):
    page = (folder / "report.html").read_text()
    assert page.index("Verdict: ") < page.index("<table")
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:"}
    assert (folder / "figures/attack-a.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (folder / "figures/attack-a.svg").read_text()


def test_class_names_stay_text_in_every_format(folder):
    page, markdown = ((folder / name).read_text() for name in ("report.html", "report.md"))
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert r"| \<script\>alert(1)\</script\> |" in markdown
    assert r"| [x\](y) \| \*z\* |" in markdown
    assert r"\$a\_b\$ \& \textbackslash{}c &" in (folder / "tables/results-c.tex").read_text()
    with (folder / "tables/results-c.csv").open() as file:
        assert [row[0] for row in csv.reader(file)][1:3] == [NAMES[0], "'=1+1"]


def test_tables_keep_negative_numbers_and_use_booktabs():
    table = Table("Caption", ["ASR, %"], [["-1.5 [-2.0, 0.1]"], ["-cmd"]])
    assert as_csv(table).splitlines()[1:] == ['"-1.5 [-2.0, 0.1]"', "'-cmd"]
    assert as_latex(table).splitlines()[2:5] == [r"\toprule", r"ASR, \% \\", r"\midrule"]


def test_rebuilding_gives_the_same_files(folder, tmp_path):
    shutil.copy(folder / "result.json", tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    for file in tmp_path.rglob("*.*"):
        assert file.read_bytes() == (folder / file.relative_to(tmp_path)).read_bytes()


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(gd.GraphdoorError, match="has no result"):
        gd.write_report(tmp_path)
    (tmp_path / "result.json").write_text('{"format": 2}')
    with pytest.raises(gd.GraphdoorError, match="format 1"):
        gd.write_report(tmp_path)


@pytest.mark.parametrize(("kind", "leads_with"), [("run", "Verdict: "), ("sweep", "2 cells")])
def test_format_1_still_opens(kind, leads_with, tmp_path):
    shutil.copytree(STORED / f"format-1-{kind}", tmp_path / kind)
    conclusions = gd.write_report(tmp_path / kind).conclusions
    assert conclusions[0].startswith(leads_with)
    assert "No result" not in " ".join(conclusions)


def test_an_unfinished_reproduction_says_so_for_every_artefact(real, tmp_path, monkeypatch):
    for name in ("cora", "citeseer", "pubmed", "dblp", "physics", "computers"):
        real(name)
    monkeypatch.setattr("graphdoor.evaluation.sweeps.engine.run_all", lambda *_: [])
    gd.reproduce("all", tmp_path, seeds=1)
    sections = reproduction_document(Store(tmp_path)).sections[1:]
    assert {section.name for section in sections} == set(catalogue.ARTEFACTS)
    assert all("No result for" in section.notes[-1] for section in sections)
