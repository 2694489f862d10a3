"""A poisoned graph with its ground truth, for testing other tools."""

import json
from pathlib import Path
from typing import Any, get_args

from graphdoor.attacks.base import Attack
from graphdoor.attacks.trigger_files import Storable, save_trigger
from graphdoor.attacks.triggers import FeatureTrigger, TriggerPerClass
from graphdoor.base.errors import as_path, unknown_name
from graphdoor.base.files import new_folder
from graphdoor.data.load import load
from graphdoor.data.save import Form, write_tables
from graphdoor.evaluation.setup import Setup
from graphdoor.evaluation.storage import save_model
from graphdoor.victims.base import Victim
from graphdoor.victims.capabilities import Capability

MODEL_FILE = "model.safetensors"


def export(
    attack: Attack,
    pipeline: Victim,
    data: Any,
    folder: str | Path,
    *,
    seed: int = 0,
    form: Form = "parquet",
) -> None:
    """Plant one seed's attack, and write what it leaves to a new folder.

    `graph/` is the poisoned graph as the victim got it, with no test label. `truth.json` has the
    hosts, the targets, the trigger and the hidden labels. `model.safetensors` and
    `trigger.safetensors` are there unless they are the user's own code.
    """
    if form not in get_args(Form):
        raise unknown_name("form", form, get_args(Form))
    setup = Setup.make(attack, pipeline, load(data), seed)
    with new_folder(as_path(folder, "folder")) as draft:
        clean = setup.truth
        planted = setup.plant(setup.pipeline)
        trigger, names = next(iter(planted.triggers.values())), clean.class_names
        (draft / "graph").mkdir()
        write_tables(planted.graph, draft / "graph", form)
        truth = {
            "format": 1,
            "seed": int(seed),
            **setup.describe(),
            "hosts": planted.graph.ids[planted.hosts].tolist(),
            "injected": planted.graph.ids[clean.num_nodes :].tolist(),
            "labels": {
                str(node): names[label]
                for node, label in zip(clean.ids.tolist(), clean.labels, strict=True)
                if label >= 0
            },
        }
        if isinstance(trigger, FeatureTrigger):
            columns = (clean.schema.names[column] for column in trigger.columns)
            truth["trigger"] = dict(zip(columns, trigger.values.tolist(), strict=True))
        if isinstance(trigger, Storable):
            save_trigger(trigger, draft / "trigger.safetensors")
        for label, part in trigger.triggers.items() if isinstance(trigger, TriggerPerClass) else ():
            save_trigger(part, draft / f"trigger-{label}.safetensors")
        if Capability.GRADIENTS in setup.pipeline.offers:
            save_model(planted.model, draft / MODEL_FILE)
        (draft / "truth.json").write_text(json.dumps(truth, indent=2) + "\n", encoding="utf-8")
