"""The names of the methods and of the artefacts, each with what it is."""

from collections.abc import Iterable

from graphdoor.base.errors import unknown_name

ATTACKS = {
    "krait": ("Krait", "tokens and flipped labels, against graph prompt tuning"),
    "percba": ("PerCBA", "clean-label, against semi-supervised training"),
    "feature": ("A feature trigger", "fixed feature values and flipped labels"),
    "sba": ("SBA", "one random subgraph, attached to every host"),
    "gta": ("GTA", "a generated subgraph for each host"),
    "ugba": ("UGBA", "a generated subgraph that resembles its host"),
    "dpgba": ("DPGBA", "a generated subgraph that imitates the graph's own nodes"),
}
"""Each one's title, and what it is."""
OTHER_INPUTS = {"cut": "edges cut", "perturbed": "perturbed", "perturbed_cut": "perturbed, cut"}
"""PerCBA's test inputs, besides the plain trigger."""
DEFENSES = {
    "shield": "ours: repairs the training graph, and screens every input",
    "prune": "cuts the edges between unlike nodes",
    "prune-ld": "prune, and discards the labels at those edges",
    "od": "isolates the training graph's outliers",
    "jaccard": "cuts the edges between nodes that share no features",
    "svd": "a rank-50 filter on the graph's edges",
    "gnnguard": "weighs each layer's edges by similarity",
    "noisy-gnn": "noise on the hidden layer; not for prompt tuning",
    "smoothing": "drops edges at random, and takes a majority vote",
    "rigbd": "unlearns labels that hang on one edge; not for prompt tuning",
    "gnn-svd": "a rank-10 filter on each prompted subgraph",
    "noisy-fea": "noise on each prompted subgraph's features",
    "noisy-emb": "noise on each prompted subgraph's embedding",
}
DETECTORS = {
    "spectral": "spectral signatures",
    "activation-clustering": "the smaller of two clusters in a class",
    "inversion": "nodes that embed like the smallest working trigger",
    "confidence": "the surest predictions",
    "degree": "ego networks of high mean degree",
    "edge-cluster": "embeddings that cluster at a class's edge",
}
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
    """The artefacts meant by some names, of which "all", "krait" and "percba" stand for many."""
    groups = {name: [name] for name in ARTEFACTS | COMPARISONS} | {"all": list(ARTEFACTS)}
    groups |= {
        at: [name for name in ARTEFACTS if name.startswith(at)] for at in ("krait", "percba")
    }
    names = []
    for name in wanted:
        if name not in groups:
            raise unknown_name("artefact", name, groups)
        names += groups[name]
    return list(dict.fromkeys(names))
