"""Every built-in method by name, and the lookup of other people's.

To add a built-in method, add its line here. Its command, help, listing, public name, page in the
API reference, place in the audit and the leaderboard, and its contract test all follow from that.
No method is imported until it is used, so that `graphdoor --help` stays quick.
"""

from importlib import import_module
from typing import Any, Literal, NamedTuple

from graphdoor.base.errors import GraphdoorError, unknown_name
from graphdoor.base.plugins import from_file, is_path, written_settings

Kind = Literal["attack", "defense", "detector", "victim"]


class Entry(NamedTuple):
    path: str
    """The module below `graphdoor`, and the class in it."""
    summary: str
    title: str = ""
    """What reports call it, if not by its name."""

    @property
    def class_name(self) -> str:
        return self.path.rpartition(".")[2]

    def load(self) -> Any:
        module = import_module(f"graphdoor.{self.path.rpartition('.')[0]}")
        if not hasattr(module, self.class_name):  # An AttributeError would pass for a lazy name's.
            raise ImportError(f"registry.py names {self.path}, which does not exist")
        return getattr(module, self.class_name)


# fmt: off
ATTACKS = {  # The audit tries them in this order, so the cheap ones come first.
    "feature": Entry("attacks.feature.FeatureAttack", "fixed feature values and flipped labels", "A feature trigger"),
    "sba": Entry("attacks.injection.sba.SBA", "one random subgraph, attached to every host", "SBA"),
    "percba": Entry("attacks.percba.attack.PerCBA", "clean-label, against semi-supervised training", "PerCBA"),
    "krait": Entry("attacks.krait.attack.Krait", "tokens and flipped labels, against graph prompt tuning", "Krait"),
    "gta": Entry("attacks.injection.gta.GTA", "a generated subgraph for each host", "GTA"),
    "ugba": Entry("attacks.injection.ugba.UGBA", "a generated subgraph that resembles its host", "UGBA"),
    "dpgba": Entry("attacks.injection.dpgba.DPGBA", "a generated subgraph that imitates the graph's own nodes", "DPGBA"),
}
DEFENSES = {
    "shield": Entry("defenses.shield.Shield", "ours: neutralises what the scan finds, and flags unusual inputs"),
    "prune": Entry("defenses.prune.Prune", "cuts the edges between unlike nodes"),
    "prune-ld": Entry("defenses.prune.PruneLD", "prune, and discards the labels at those edges"),
    "od": Entry("defenses.od.OD", "isolates the training graph's outliers"),
    "jaccard": Entry("defenses.prune.Jaccard", "cuts the edges between nodes that share no features"),
    "svd": Entry("defenses.svd.SVD", "a rank-50 filter on the graph's edges"),
    "gnnguard": Entry("defenses.gnnguard.GNNGuard", "weighs each layer's edges by similarity"),
    "noisy-gnn": Entry("defenses.noisy_gnn.NoisyGNN", "noise on the hidden layer; not for prompt tuning"),
    "smoothing": Entry("defenses.smoothing.Smoothing", "drops edges at random, and takes a majority vote"),
    "rigbd": Entry("defenses.rigbd.RIGBD", "unlearns labels that hang on one edge; not for prompt tuning"),
    "gnn-svd": Entry("defenses.gnn_svd.GNNSVD", "a rank-10 filter on each prompted subgraph"),
    "noisy-fea": Entry("defenses.noisy_gnn.NoisyFeatures", "noise on each prompted subgraph's features"),
    "noisy-emb": Entry("defenses.noisy_gnn.NoisyEmbeddings", "noise on each prompted subgraph's embedding"),
}
DETECTORS = {
    "scan": Entry("detection.scan.suspects.ScanDetector", "ours: the suspects of `graphdoor scan`"),
    "spectral": Entry("detection.representations.SpectralSignatures", "spectral signatures"),
    "activation-clustering": Entry("detection.representations.ActivationClustering", "the smaller of two clusters in a class"),
    "inversion": Entry("detection.inversion.TriggerInversion", "nodes that embed like the smallest working trigger"),
    "confidence": Entry("detection.monitors.ConfidenceMonitor", "the surest predictions"),
    "degree": Entry("detection.monitors.DegreeMonitor", "ego networks of high mean degree"),
    "edge-cluster": Entry("detection.monitors.EdgeClusterMonitor", "embeddings that cluster at a class's edge"),
}
VICTIMS = {
    "semi-supervised": Entry("victims.full_batch.victim.SemiSupervised", "a few labels in one graph, with self-training"),
    "inductive": Entry("victims.full_batch.victim.Inductive", "supervised, with the test nodes unseen in training"),
    "supervised": Entry("victims.full_batch.victim.Supervised", "all labels, with class weights, as an owner trains"),
    "prompt-tuning": Entry("victims.prompts.victim.PromptTuning", "a prompt and a head around a frozen encoder"),
}
# fmt: on
METHODS: dict[Kind, dict[str, Entry]] = {
    "attack": ATTACKS,
    "defense": DEFENSES,
    "detector": DETECTORS,
    "victim": VICTIMS,
}


def installed(kind: Kind) -> list[str]:
    """The names that other packages give in an entry-point group such as `graphdoor.attacks`."""
    return sorted(_entry_points(kind).names)


def title(name: str) -> str:
    """What reports call an attack."""
    return (ATTACKS[name].title if name in ATTACKS else "") or name


def find(kind: Kind, name: str) -> Any:
    """The class that is built in or installed under this name, or that FILE.py:NAME names."""
    if name in METHODS[kind]:
        return METHODS[kind][name].load()
    if not is_path(name) and name not in installed(kind):
        raise unknown_name(kind, name, [*METHODS[kind], *installed(kind)])
    return _checked(kind, from_file(name) if is_path(name) else _entry_points(kind)[name].load())


def method(kind: Kind, given: Any) -> Any:
    """A method from itself, from its class, or from text such as "prune:threshold=0.2"."""
    if isinstance(given, str):
        name, _, settings = given.rpartition(":")
        name, settings = (name, settings) if name and "=" in settings else (given, "")
        return find(kind, name)(**written_settings(settings, given))
    if isinstance(given, type):
        return _checked(kind, given)()
    if getattr(given, "method_kind", None) != kind:
        raise GraphdoorError(f"Cannot use {type(given).__name__} as the {kind}; {REMEDIES[kind]}.")
    return given


REMEDIES: dict[Kind, str] = {
    "attack": "give one such as gd.SBA(), or a subclass of graphdoor.Attack",
    "defense": "give one such as gd.Prune(), or a subclass of graphdoor.Defense",
    "detector": "give one such as gd.SpectralSignatures(), or a subclass of graphdoor.Detector",
    "victim": "wrap a module in gd.Inductive(model=...), or your training in "
    "gd.OwnPipeline(function=...); to add a defence, call it on such a victim",
}


def _checked(kind: Kind, found: Any) -> Any:
    name = getattr(found, "__name__", type(found).__name__)
    if not isinstance(found, type) or getattr(found, "method_kind", None) != kind:
        raise GraphdoorError(
            f"{name} is no subclass of graphdoor.{kind.capitalize()}; {REMEDIES[kind]}."
        )
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise GraphdoorError(f"{name} lacks {', '.join(missing)}; define that in the class.")
    return found


def _entry_points(kind: Kind) -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=f"graphdoor.{kind}s")
