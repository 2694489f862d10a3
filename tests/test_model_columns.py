"""A model reads any graph in the columns of its training graph, or refuses it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import graphdoor as gd

RNG, ROWS = np.random.default_rng(0), np.arange(200)
NODES = pl.DataFrame(
    {
        "id": ROWS,
        "label": ROWS % 2,
        "age": RNG.integers(18, 60, 200) + 20 * (ROWS % 2),
        "spend": pl.Series(RNG.lognormal(3, 1, 200)).scatter([3, 4], None),
        "city": RNG.choice(["Lima", "Oslo"], 200),
        "joined": RNG.choice(["2024-01-01", "2024-06-01"], 200),
    }
)
EDGES = pl.DataFrame(RNG.integers(200, size=(300, 2)), ["source", "target"])


def load(nodes=NODES, **options):
    return gd.load((nodes, EDGES), **options)


def fitted(graph):
    victim = gd.Inductive(epochs=5, normalise=False)
    return victim.fit(victim.split(graph, 0), 0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    gd.save_model(fitted(load()), path := tmp_path_factory.mktemp("model") / "model.safetensors")
    return gd.load_model(path)


def seen(graph, model):
    features = graph.with_columns_of(model.columns).features.toarray()
    return pl.DataFrame(features, list(model.columns.names))


def test_an_unseen_category_sets_none_of_the_known_ones(model):
    later = load(NODES.with_columns(NODES["city"].clone().scatter(0, "Kyoto"), extra=1.5))
    expected = seen(load(), model)
    expected[0, "city=Lima"] = expected[0, "city=Oslo"] = 0
    assert seen(later, model).equals(expected)
    assert model.predict(later, ROWS).shape == (200, 2)


def test_another_letter_case_is_the_same_column_and_category(model):
    shouted = NODES.with_columns(pl.col("city").replace("Oslo", "OSLO")).rename({"age": "Age"})
    assert seen(load(shouted), model).equals(seen(load(), model))


def test_missing_values_are_filled_as_in_the_training_graph(model):
    gaps = {"age": (NODES["age"] + 100).scatter(0, None), "spend": (NODES["spend"] * 9)}
    features = seen(load(NODES.with_columns(**gaps)), model)
    assert features[0, "age"] == NODES["age"].quantile(0.5, "lower")
    assert features[3, "spend"] == np.float32(NODES["spend"].quantile(0.5, "lower"))
    assert np.flatnonzero(features["spend is missing"]).tolist() == [3, 4]
    assert seen(load(NODES.fill_null(1)), model)["spend is missing"].sum() == 0


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda: load(NODES.drop("age")), "lacks the model's age"),
        (lambda: load(NODES.drop("city")), "lacks the model's city"),
        (lambda: load(categorical_columns=["age"]), "takes age as numbers"),
        (lambda: load(NODES.with_columns(pl.col("city") + "!")), "seen none of .* city"),
        (lambda: gd.Graph.from_edges(EDGES.to_numpy(), np.ones((200, 5)), ROWS % 2), "no names"),
        (lambda: gd.Graph.from_edges(EDGES.to_numpy(), np.ones((200, 9)), ROWS % 2), "9 features"),
    ],
)
def test_a_graph_without_the_models_columns_is_refused(model, graph, message):
    with pytest.raises(gd.GraphdoorError, match=message):
        model.predict(graph(), ROWS)


def test_one_vector_needs_no_names():
    vectors = RNG.uniform(-1, 1, (200, 4))
    named = load(NODES.select("id", "label", x=pl.Series(vectors[:, :3])))
    plain = gd.Graph.from_edges(EDGES.to_numpy(), vectors[:, :3], ROWS % 2)
    for model in (fitted(named), fitted(plain)):
        assert (model.predict(named, ROWS) == model.predict(plain, ROWS)).all()
    with pytest.raises(gd.GraphdoorError, match="wider than the model"):
        fitted(named).predict(load(NODES.select("id", "label", x=pl.Series(vectors))), ROWS)
    with pytest.raises(gd.GraphdoorError, match="model's features have no names"):
        fitted(plain).predict(load(NODES.drop("spend", "joined")), ROWS)


def test_columns_stored_without_fill_values_and_with_dates_as_categories():
    complete = NODES.drop("spend")
    stored = replace(load(complete, categorical_columns=["joined"]).columns, fill=None)
    with pytest.raises(gd.GraphdoorError, match=r"joined as categories.*--categorical-columns"):
        load(complete).with_columns_of(stored)
    gappy = complete.with_columns(NODES["age"].clone().scatter(0, None))
    with pytest.raises(gd.GraphdoorError, match="age has missing values"):
        load(gappy, categorical_columns=["joined"]).with_columns_of(stored)
