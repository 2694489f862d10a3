"""The papers' tables and figures by name. It imports no numerical library, so help is quick."""

from collections.abc import Iterable

from graphdoor.base.errors import unknown_name

OTHER_INPUTS = {"cut": "edges cut", "perturbed": "perturbed", "perturbed_cut": "perturbed, cut"}
"""PerCBA's test inputs, besides the plain trigger."""
COMPARISONS = {
    "leaderboard": "Every attack against every defence",
}
"""Our own tables, which "all" leaves out."""
ARTEFACTS = {
    "krait-table-1": "White-box attacks",
    "krait-table-2": "Black-box attacks",
    "krait-table-3": "Three defences",
    "krait-table-4": "The data sets",
    "krait-table-5": "Benign and triggered prompt tuning",
    "krait-table-6": "Benign prompt tuning",
    "krait-table-7": "Three backbones",
    "krait-figure-2": "Hosts' homophily, from CiteSeer",
    "krait-figure-3": "Hosts' centroid similarity, from CiteSeer",
    "krait-figure-7": "Trigger size",
    "krait-figure-8": "Poisoning rate",
    "krait-figure-9": "Training rounds",
    "krait-figure-10": "Weight of the constraint",
    "krait-figure-11": "Confidence on clean and triggered nodes",
    "krait-figure-12": "All training nodes' homophily, from CiteSeer",
    "krait-figure-13": "Hosts' homophily, from Cora",
    "krait-figure-14": "Hosts' homophily, from Physics",
    "krait-figure-15": "Hosts' homophily, from Computers",
    "krait-figure-16": "Hosts' centroid similarity, from Cora",
    "krait-figure-17": "Hosts' centroid similarity, from Physics",
    "krait-figure-18": "Hosts' centroid similarity, from Computers",
    "krait-figure-19": "Embeddings, from CiteSeer",
    "krait-figure-20": "Embeddings, from Cora",
    "krait-figure-21": "Embeddings, from Physics",
    "krait-figure-22": "Embeddings, from Computers",
    "krait-figure-23": "Embeddings under Invoke",
    "krait-figure-24": "Embeddings under Interact",
    "krait-figure-25": "Embeddings under Modify",
    "krait-sensitivity": "What the paper leaves open",
    "percba-table-1": "The data sets",
    "percba-table-2": "Three models on five graphs",
    "percba-table-3": "Source and target classes",
    "percba-figure-3": "The decision boundary",
    "percba-figure-4": "Poison rate, budget, CCDF and classes",
    "percba-figure-5": "Trigger patterns and sizes",
    "percba-figure-6": "Persistence",
    "percba-sensitivity": "What the paper leaves open",
}


def artefact_names(wanted: Iterable[str]) -> list[str]:
    """Expand names into artefacts; "all", "krait" and "percba" each stand for many."""
    groups = {name: [name] for name in ARTEFACTS | COMPARISONS} | {"all": list(ARTEFACTS)}
    groups |= {
        paper: [name for name in ARTEFACTS if name.startswith(paper)]
        for paper in ("krait", "percba")
    }
    names = []
    for name in wanted:
        if name not in groups:
            raise unknown_name("artefact", name, groups)
        names += groups[name]
    return list(dict.fromkeys(names))
