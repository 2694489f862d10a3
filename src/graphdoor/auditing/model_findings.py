"""What the search in a model's weights has found, in the owner's words."""

import torch
from torch.nn import Module

from graphdoor.auditing.results import Cell, Finding, ModelReport
from graphdoor.base.hashing import digest
from graphdoor.base.streams import seeded_globals
from graphdoor.base.threads import single_threaded
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.prompts import inspect_prompt
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.search import (
    MOST_CELLS,
    CannotJudge,
    Outcome,
    inspect_classifier,
)
from graphdoor.detection.inspection.triggers import Place, Trigger
from graphdoor.detection.scan.decisions import ID_LENGTH
from graphdoor.graph.graph import Graph
from graphdoor.victims.model import Model
from graphdoor.victims.prompts.model import PromptModel

NAMED_COLUMNS, LISTED_COLUMNS = 5, 40
NEVER = (
    "It cannot find a trigger of edges alone, one that differs from node to node, or one in the "
    "class's code. Cleaning with repair --saved-model needs no finding."
)
PROMPT_REACH = "It finds only a trigger for which one added token can stand."


def searched_weights(module: Module, graph: Graph, seed: int) -> ModelReport:
    graph = module.layout.applied_to(graph) if isinstance(module, Model) else graph
    is_prompt, notes = isinstance(module, PromptModel), []
    try:
        with single_threaded(), seeded_globals(seed), torch.enable_grad():
            if isinstance(module, PromptModel):
                outcome = inspect_prompt(module, graph, seed)
            else:
                sample = Sample.of(graph, MOST_CELLS, seed)
                suspect = Classifier.of(module, sample)
                notes = notes_on(suspect, sample, graph)
                outcome = inspect_classifier(suspect, sample, graph.schema.groups, seed)
    except CannotJudge as reason:
        line = f"The model is not cleared: its weights could not be searched, since {reason}."
        return ModelReport("inconclusive", [line, *notes])
    checked = [
        f"The model's weights, against {len(outcome.calibration.references)} reference models of "
        f"its architecture that were trained on this graph. {_score(outcome).capitalize()}.",
        f"{PROMPT_REACH if is_prompt else _reach(outcome)} {NEVER}",
    ]
    finding = _finding(module, graph, outcome) if outcome.stands_out else None
    return ModelReport(outcome.verdict, checked + notes, finding)


def notes_on(model: Classifier, sample: Sample, graph: Graph) -> list[str]:
    """What was assumed or left out to run the model on this graph."""
    notes = []
    if model.order != sorted(model.order):
        names = (graph.class_names[model.order.index(output)] for output in sorted(model.order))
        notes.append(f"Judged by your labels, the model's outputs are: {', '.join(names)}.")
    if len(sample.x) < graph.num_nodes:
        notes.append(f"Models were trained and tried on {len(sample.x):,} of the nodes.")
    if isinstance(model.module, Model) and model.module.pipeline.defenses:
        notes.append("The model was tried without its defences.")
    return notes


def _reach(outcome: Outcome) -> str:
    if outcome.plants is None:
        return "It looks for set columns, a shifted direction and an attached node."
    trials = (f"{'noticed' if seen else 'missed'} {name}" for name, seen in outcome.plants.items())
    line = f"In models with a backdoor planted on this graph, the search {', '.join(trials)}."
    return line + " That is too little to clear the model." * (outcome.verdict == "inconclusive")


def _score(outcome: Outcome) -> str:
    calibration = outcome.calibration
    return (
        f"its score for the {calibration.measure.name} is {outcome.lead.score:.1f}, where the "
        f"median reference has {calibration.usual_score:.1f} and a finding needs "
        f"{calibration.measure.threshold:.1f}"
    )


def _finding(module: Module, graph: Graph, outcome: Outcome) -> Finding:
    trigger, target, _ = outcome.lead
    is_token = isinstance(module, PromptModel)
    cells = [] if is_token else _cells(graph, trigger)
    conditions = ", ".join(cell.condition for cell in cells[:NAMED_COLUMNS])
    count = int(trigger.values.count_nonzero() if not trigger.is_set.any() else len(cells))
    rule = conditions + f" and {count - NAMED_COLUMNS:,} more columns" * (count > NAMED_COLUMNS)
    rule = f"an attached node with {rule}" if trigger.place == Place.ATTACHED else rule
    weights = (x.float().numpy(force=True) for x in module.state_dict().values())
    return Finding(
        id=digest(target, *weights)[:ID_LENGTH],
        kind="trigger in the model",
        rule="one added token" if is_token else rule,
        target=graph.class_names[target],
        trigger=cells,
        effect=outcome.effect,
        reasons=[
            _score(outcome),
            "the control is the mean of the references, which were trained on your graph",
        ],
    )


def _cells(graph: Graph, trigger: Trigger) -> list[Cell]:
    """The columns that it sets, or else the largest parts of its shift."""
    schema, values, is_set = graph.schema, trigger.values.detach(), trigger.is_set
    sizes = values.abs() * torch.tensor(schema.scale)
    is_shown = is_set & ((values != 0) | torch.tensor(schema.groups < 0))
    order = sizes.argsort(descending=True, stable=True)
    cells = []
    for column in (order[is_shown[order]] if is_set.any() else order[:LISTED_COLUMNS]).tolist():
        name, value = schema.names[column], float(f"{values[column]:.4g}")
        name = f"column {name}" if name.isdecimal() else name
        has_value = graph.features[:, [column]].toarray() == float(values[column])
        cells.append(
            Cell(
                column=schema.names[column],
                value=value,
                condition=f"{name} set to {value:g}" if is_set.any() else f"{name} {value:+g}",
                among_suspects=1,
                among_others=float(has_value.mean()) if is_set.any() else 0,
            )
        )
    return cells
