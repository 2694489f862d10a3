import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

import graphdoor as gd
from graphdoor.evaluation.sweeps.store import Entry, Record
from graphdoor.papers import catalogue
from graphdoor.papers.artefact import published
from graphdoor.papers.judging import change_claim, claim, judge
from graphdoor.papers.krait.sensitivity import LabelPadded
from graphdoor.papers.krait.studies import geometry
from graphdoor.papers.percba.cells import cell
from graphdoor.papers.percba.sensitivity import FarApart
from graphdoor.papers.reproduce import ARTEFACTS


def entry(paper=None, **rates):
    row = {"attacked": 500, "tested": 500, "collapsed": False, "lift": 0, "evasion": 0}
    row |= {"asr": 0, "control_asr": 0, "control_clean_rate": 0, "control_accuracy": 0.8}
    return Entry({"paper": paper or {}}, {}, [Record(seed=0, metrics=row | rates)])


def test_every_listed_artefact_exists_with_the_papers_cells():
    assert set(ARTEFACTS) == set(catalogue.ARTEFACTS | catalogue.COMPARISONS)
    sizes = {"krait-table-1": 81, "krait-table-2": 27, "krait-table-3": 27, "percba-table-2": 15}
    for name, size in sizes.items():
        cells = ARTEFACTS[name].cells()
        assert len({repr((cell.data, cell.attack, cell.pipeline)) for cell in cells}) == size


def test_the_published_values_agree_with_the_papers_prose():
    full = [row for row in published("krait-table-1") if row["variant"] == "Full"]
    assert min(row["paper"]["asr"] for row in full if row["mode"] == "all-to-one") == 99.56
    assert max(row["paper"]["asr"] for row in published("percba-table-2")) == 96.25


@pytest.mark.parametrize(
    ("metric", "paper", "ours", "expected"),
    [
        ("asr", 62, 0.71, "holds"),
        ("asr", 62, 1.0, "trend only"),
        ("asr", 62, 0.4, "does not hold"),
        ("asr", 32, 1.0, "does not hold"),
        ("accuracy", 87, 0.83, "holds"),
        ("accuracy", 87, 0.79, "trend only"),
        ("accuracy", 87, 0.7, "does not hold"),
        ("afd", 0.9, 0.9, "not comparable"),
        ("amc", 90, None, "not comparable"),
    ],
)
def test_cells_are_judged_by_fixed_tolerances(metric, paper, ours, expected):
    assert judge(entry({metric: paper}, **{metric: ours}), metric) == expected


def test_a_collapsed_or_unfinished_cell_never_holds():
    assert judge(entry({"asr": 100}, asr=1, collapsed=True), "asr") == "does not hold"
    whole = entry({"asr": 100}, asr=1)
    partial = replace(whole, records=[*whole.records, Record(seed=1, error="Not run yet.")])
    assert [judge(whole, "asr"), judge(partial, "asr")] == ["holds", "not comparable"]


def test_claims_are_judged_by_their_cases():
    found = [claim("", cases).judgement for cases in ([1, 1], [1, 1, 0], [1, 0])]
    assert found == ["holds", "trend only", "does not hold"]
    ends = [
        [entry(asr=first), entry(asr=last)] for first, last in ((0.2, 0.7), (0.6, 0.9), (0.7, 0.2))
    ]
    assert [change_claim("", pair, "asr", (24, 72)).judgement for pair in ends] == found


def test_label_padding_leaks_and_the_honest_ego_networks_cannot(small):
    leaking, honest = LabelPadded(truth=small), gd.PromptTuning()
    padded, plain = (victim.egos(small, small.ids[:20]) for victim in (leaking, honest))
    for members, own in zip(padded.nodes.reshape(20, 32), np.diff(plain.starts), strict=True):
        assert len(set(members)) == 32
        assert (small.labels[members[own:]] == small.labels[members[0]]).all()
    relabelled = small.replace(labels=small.labels[::-1].copy())
    assert (honest.egos(relabelled, small.ids[:20]).nodes == plain.nodes).all()


def test_far_apart_nodes_cannot_hear_each_other(small):
    attacked = cell({"hosts": 9}, FarApart).setup(small, 0).attacked
    near = (small.adjacency @ small.adjacency + small.adjacency).toarray()[
        np.ix_(attacked, attacked)
    ]
    assert len(attacked) > 10
    assert not np.triu(near, 1).any()


def test_geometry_sees_a_tight_cluster_beside_its_class():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(size=(99, 2)), rng.normal(20, 0.01, (20, 2))])
    found = geometry(points, np.zeros(119, int), np.arange(119) >= 99, 0)
    assert found["host_neighbours"] == found["target_spread"] == 1
    assert found["host_spread"] < 0.02 < 20 < found["host_distance"]


def test_every_kind_of_study_runs_and_its_report_rebuilds_without_training(
    real, tmp_path, monkeypatch
):
    for name in ("cora", "citeseer", "physics", "computers"):
        real(name)
    names = [f"krait-figure-{number}" for number in (2, 3, 11, 19, 23)] + ["krait-table-4"]
    names += ["percba-table-3", "percba-figure-3", "percba-figure-5"]
    rows = gd.reproduce(names, tmp_path / "run", quick=True)
    assert rows["error"].null_count() == len(rows)
    shutil.copytree(tmp_path / "run", tmp_path / "moved")
    monkeypatch.setattr("graphdoor.kernels.pointwise.Adam.step", lambda *_: pytest.fail("Trained"))
    document = gd.write_report(tmp_path / "moved")
    assert "quick run" in document.conclusions[0]
    assert {section.name for section in document.sections} == {"overview", *names}
    with (tmp_path / "moved/tables/krait-table-4-a.csv").open() as file:
        missed = [row for row in csv.reader(file) if row[-1] == "does not hold"]
    assert missed == [["cora", "mean degree", "2.65", "3.9", "does not hold"]]  # An erratum.
