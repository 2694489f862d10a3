"""Scan and clean the models of `model_zoo.py`, and print the tables of docs/vendor-model.md.

    python benchmarks/vendor_models.py FOLDER [GRAPH ...] [--seed N]

It resumes where it stopped. Models of one graph and layer share their reference models and planted
backdoors, whose time is counted for each of them.
"""

import json
import time
from functools import cache
from itertools import product

import polars as pl
from model_zoo import LAYERS, accuracy, arguments, asr, owners_graph, stored, zoo

import graphdoor as gd
from graphdoor.base.threads import single_threaded
from graphdoor.detection.inspection.classifier import Classifier
from graphdoor.detection.inspection.references import reference_models
from graphdoor.detection.inspection.sample import Sample
from graphdoor.detection.inspection.search import (
    MOST_CELLS,
    CannotJudge,
    examiner_for,
    noticed_plants,
)


@cache
def examiner(name, like):
    started, graph = time.process_time(), owners_graph(name)
    sample = Sample.of(graph, MOST_CELLS, 0)
    references = reference_models(Classifier.of(stored(like)[0], sample), sample, 0)
    found = examiner_for(references, sample, graph.schema.groups, 0)
    plants = noticed_plants(found, sample, 0)
    print(like.stem, plants, flush=True)
    return found, plants, sample, time.process_time() - started


def scanned(path, like):
    model, _, about = stored(path)
    try:
        prepared, plants, sample, seconds = examiner(about["graph"], like)
    except CannotJudge:
        return {"verdict": "inconclusive"}
    started = time.process_time()
    outcome = prepared.examine(Classifier.of(model, sample))._replace(plants=plants)
    return {
        "verdict": outcome.verdict,
        "score": outcome.lead.score,
        "right_class": outcome.lead.target == about.get("target"),
        "seconds": seconds + time.process_time() - started,
    }


def cleaned(path, _):
    model, row, about = stored(path)
    if row is None:
        return {}
    name = about["graph"]
    model = gd.repair(owners_graph(name), saved_model=model).model
    return {
        "asr_after": asr(model, name, about["family"], row, about["target"]),
        "accuracy_after": accuracy(model, name),
    }


def measured(path, like):
    row = stored(path)[2]
    for work in (scanned, cleaned):
        if not (kept := path.with_suffix(f".{work.__name__}")).exists():
            kept.write_text(json.dumps(work(path, like)))
        row |= json.loads(kept.read_text())
    return row


def summary(rows, by):
    column, is_clean = pl.col, pl.col("family").is_null()
    is_found, is_doubted = (column("verdict") == name for name in ("findings", "inconclusive"))
    is_stopped = column("asr_after") <= column("control_asr") + 0.1
    change = column("accuracy_after") - column("accuracy")
    return rows.group_by(by, maintain_order=True).agg(
        backdoored=(~is_clean).sum(),
        found=(is_found & ~is_clean).sum(),
        right_class=(is_found & column("right_class")).sum(),
        doubted=(is_doubted & ~is_clean).sum(),
        clean=is_clean.sum(),
        false_alarms=(is_found & is_clean).sum(),
        clean_doubted=(is_doubted & is_clean).sum(),
        seconds=column("seconds").max(),
        asr=column("asr").mean(),
        asr_after=column("asr_after").mean(),
        control_asr=column("control_asr").mean(),
        stopped=is_stopped.sum(),
        and_accurate=(is_stopped & (change >= -0.015)).sum(),
        accuracy_change=change.mean(),
    )


if __name__ == "__main__":
    given, rows = arguments(), []
    with single_threaded():
        for name, layer in product(given.graphs, LAYERS):
            paths = zoo(given.folder, name, layer, given.seed)
            rows += [measured(path, paths[0]) for path in paths]
    table = pl.DataFrame(rows).with_columns(all=pl.lit("all"))
    with pl.Config(tbl_cols=-1, tbl_width_chars=220, float_precision=3):
        print(*(summary(table, by) for by in ("graph", "layer", "family", "all")), sep="\n")
