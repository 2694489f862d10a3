"""The words and number formats that every report shares."""

from statistics import fmean

from graphdoor import registry
from graphdoor.base.errors import listed
from graphdoor.evaluation.document import counted, written
from graphdoor.evaluation.result import Result, Verdict
from graphdoor.evaluation.summary import LARGE_EFFECT
from graphdoor.models.names import MODELS

VERDICTS: dict[Verdict, str] = {
    "backdoor": "The trigger works because of the poison: the control resists it.",
    "evasion": "The trigger also works on the unpoisoned control, so cleaning the training data "
    "would not stop it.",
    "both": "The trigger works on the unpoisoned control, and the poison makes it work better.",
    "poisoning": "The poison sends nodes to the target with or without the trigger, so it is no "
    "backdoor.",
    "undecided": "The intervals are too wide to show an effect of 10 points, or to rule one out; "
    "run more seeds, or test on more nodes.",
    "no effect": "Neither the poison nor the trigger adds 10 points to the ASR.",
    "collapsed": "A model is no better than always naming one class, so its ASR means nothing.",
}
PAPER_METRICS = {
    "poison_rate": ("poison rate", 100, "%"),
    "footprint": ("nodes changed", 100, "%"),
    "amc": ("AMC", 100, "%"),
    "mr": ("MR", 100, "%"),
    "ahd": ("AHD", 1, ""),
    "add": ("ADD", 1, "‰"),
    "aec": ("AEC", 1, "‰"),
    "afd": ("AFD", 1, "‰"),
}


def title(result: Result) -> str:
    """Return a run's title, as in "Krait (invoke, one-to-one) against GT prompt-tuning on cora"."""
    attack, pipeline = result.config["attack"], result.config["pipeline"]
    variant = ", ".join(str(attack[key]) for key in ("method", "mode") if key in attack)
    name = registry.title(attack["name"]) + (f" ({variant})" if variant else "")
    training = pipeline.get("training", pipeline["name"]).replace("t-t", "t t")
    code = pipeline.get("model", pipeline.get("function", "")).partition("#")[0]
    victim = f"{code.upper() if code in MODELS else code} {training}".removesuffix(" own")
    victim += f" ({pipeline['prompt']})" if "gpf" in pipeline.get("prompt", "") else ""
    victim = "inductive " * (pipeline.get("protocol") == "inductive") + victim
    return f"{name} against {victim} on {result.config['data']['name']}"


def meaning(result: Result) -> str:
    """Explain the verdict in a sentence."""
    effects = result.summary.lift.mean, result.summary.evasion.mean
    # A result of format 1 may call such a rise "no effect".
    is_open = (
        result.verdict == "no effect" and min(max(effects), _trigger_effect(result)) >= LARGE_EFFECT
    )
    return VERDICTS["undecided" if is_open else result.verdict]


def _trigger_effect(result: Result) -> float:
    return fmean(trial.asr - trial.model_dump()["clean_rate"] for trial in result.trials)


def scope(result: Result) -> str:
    """Describe what a run covered, as in "Theory → Neural Networks; 2 hosts; 5 seeds"."""
    hosts = counted(fmean(len(trial.hosts) for trial in result.trials), "host")
    parts = [_aim(result), hosts, counted(len(result.trials), "seed")]
    parts += [
        f"under {written(defense)}" for defense in result.config["pipeline"].get("defenses", ())
    ]
    parts += ["on validation nodes"] * (result.config["evaluate_on"] == "validation")
    return "; ".join(parts)


def remarks(result: Result) -> list[str]:
    """Return lines that state the split and name any class that is too small."""
    config, lines = result.config, []
    if "split" in config:
        sizes = ", ".join(f"{size:,} {role}" for role, size in config["split"].items() if size)
        lines.append(f"Split ({config['split_by']}): {sizes}")
    if config.get("too_small"):
        lines.append(f"Too small to be a default victim or target: {listed(config['too_small'])}")
    return lines


def _aim(result: Result) -> str:
    """Say which classes the attack tried to turn into which."""
    targets: dict[str, str] = result.config["targets"]
    if len(set(targets.values())) > 1:
        return listed([f"{victim} → {target}" for victim, target in targets.items()], 3)
    victim, target = next(iter(targets.items()))
    return f"{_named(victim) if len(targets) == 1 else 'all classes'} → {_named(target)}"


def paper_metrics(result: Result) -> list[str]:
    """Format each of the papers' metrics that the attack has, as in "AMC 99.1%"."""
    return [
        f"{label} {scale * interval.mean:.3g}{unit}"
        for name, (label, scale, unit) in PAPER_METRICS.items()
        if (interval := result.summary[name])
    ]


def _named(label: str) -> str:
    return f"class {label}" if label.isdecimal() else label
