"""From a node table and an edge table to a graph, with a note on each thing that was done."""

import numpy as np
import polars as pl

from graphdoor.base.arrays import Floats, Ints
from graphdoor.base.errors import GraphdoorError, listed
from graphdoor.data.reading import ReadSettings
from graphdoor.data.tables.features import NODE, Features, positions
from graphdoor.data.tables.sheet import Sheet
from graphdoor.data.tables.values import MISSING, as_times, categories, decimal_mark
from graphdoor.graph.columns import Columns
from graphdoor.graph.graph import UNKNOWN, Graph, Role
from graphdoor.graph.limits import check_limit

ID = ("id", "node_id", "node")
ENDS = (("source", "target"), ("from", "to"), ("src", "dst"), ("id_1", "id_2"))
PERHAPS_UNKNOWN = [*MISSING, "-1", "unlabeled", "unlabelled"]
ROLES = {
    **dict.fromkeys(("train", "training"), Role.TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), Role.VALIDATION),
    **dict.fromkeys(("test", "testing"), Role.TEST),
    **dict.fromkeys(("unlabelled", "unlabeled", ""), Role.UNLABELLED),
}


def assemble(
    name: str,
    nodes: Sheet,
    edges: Sheet,
    settings: ReadSettings,
    feature_list: Sheet | None = None,
    class_order: list[str] | None = None,
) -> Graph:
    check_limit("nodes", len(nodes.rows), nodes.source)
    check_limit("edges", len(edges.rows), edges.source)
    named = Named(nodes, settings)
    ids, notes = named.ids(), [named.note()]
    ends = end_columns(edges, settings)
    notes.append(f"Edges: {ends[0]} and {ends[1]} of {edges.source}.")
    if unused := [column for column in edges.cells.columns if column not in ends]:
        notes.append(f"Edge columns that are not used: {listed(unused)}.")
    pairs = np.column_stack([named.rows_of(edges, end) for end in ends])
    labels, class_names = named.labels(class_order)
    features = _features(named, feature_list, notes)
    matrix = features.matrix() if features.names else None
    is_number = ids.str.contains(r"^(0|-?[1-9]\d{0,17})$").all()
    graph = Graph.from_edges(
        pairs,
        matrix,
        labels,
        class_names=tuple(class_names),
        ids=ids.cast(pl.Int64).to_numpy() if is_number else np.array(ids.to_list(), object),
        roles=named.roles(labels),
        name=name,
    )
    changes = {"times": named.times()}
    if matrix is not None:
        columns = Columns.fitted(features.names, np.array(features.groups), graph.features)
        graph = graph.replace(columns=columns)
        if rescaled := [columns.names[at] for at in columns.rescaled]:
            notes.append(f"Scaled to within -1 and 1 for the backbone: {listed(rescaled)}.")
    return graph.replace(notes=(*notes, *graph.notes), **changes)


class Named:
    """The node table's columns that have a role."""

    def __init__(self, sheet: Sheet, settings: ReadSettings) -> None:
        self.sheet, self.settings = sheet, settings
        self.id = sheet.require(*id_names(settings), option="--id-column")
        self.label = sheet.require(settings.label_column or "label", option="--label-column")
        self.time = settings.time_column and sheet.require(settings.time_column)
        split = settings.split_column
        self.split = sheet.require(split) if split else sheet.find("split")
        self.ignored = [sheet.require(name) for name in settings.ignore_columns]
        self.split = None if self.split in self.ignored else self.split
        if self.split and self.time:
            raise GraphdoorError(
                f"{sheet.source} has a split and a time column; list one in --ignore-columns."
            )
        self.taken = {"id": self.id, "label": self.label, "split": self.split, "time": self.time}

    def note(self) -> str:
        roles = ", ".join(f"{name} as the {role}" for role, name in self.taken.items() if name)
        return f"Nodes: {self.sheet.source}, with {roles}."

    def ids(self) -> pl.Series:
        ids = self.sheet[self.id]
        self.sheet.refuse(self.id, ids.is_null(), "is no id; fill it in, or remove the row")
        self.sheet.refuse(self.id, ~ids.is_first_distinct(), "is a repeated id; keep one row")
        is_sum = ids.str.contains("(?i)^((grand )?total|sum)$") & self.sheet[self.label].is_null()
        self.sheet.refuse(self.id, is_sum, "looks like a row of totals; remove it")
        return ids

    def rows_of(self, other: Sheet, column: str) -> Ints:
        found = positions(other[column], self.sheet[self.id])
        problem = (
            f"is not in the column {self.id} of {self.sheet.source}; add that node, spell its "
            "id the same in both (1.0 is not 1), or name the right column with --id-column"
        )
        other.refuse(column, found.is_null(), problem)
        return found.to_numpy()

    def labels(self, order: list[str] | None) -> tuple[Ints, list[str]]:
        labels, unknown = self.sheet[self.label], self.settings.unknown_labels
        labels = labels.replace(list(unknown), None) if unknown else labels
        if order is None and labels.str.contains(r"^-?\d+([.,]0+)?$").all():
            labels = labels.str.replace(r"[.,]0+$", "")  # Blanks make pandas write 1 as 1.0.
            labels = labels.replace(list(unknown), None) if unknown else labels
        if order is None and "" not in (unknown or ()):
            self.sheet.refuse(
                self.label,
                labels.str.to_lowercase().is_in(PERHAPS_UNKNOWN),
                "may be a class or mean unknown; list it in --unknown-labels, or add '' to that "
                "option if it is a class",
            )
        check_limit("classes", labels.n_unique() - 1, self.sheet.source)
        names = order or categories(self.sheet, self.label, labels)
        found = positions(labels, names)
        unlisted = found.is_null() & labels.is_not_null()
        self.sheet.refuse(self.label, unlisted, "is not in the classes table; add it there")
        if found.drop_nulls().n_unique() < 2:
            raise GraphdoorError(
                f"{self.sheet.source}, {self.label}: fewer than two classes; label nodes of "
                "another class, or name the right column with --label-column."
            )
        return found.fill_null(UNKNOWN).to_numpy(), names

    def roles(self, labels: Ints) -> Ints | None:
        if not self.split or self.sheet[self.split].null_count() == len(labels):
            return None
        words = self.sheet[self.split].fill_null("").str.to_lowercase()
        roles = words.replace_strict({at: int(role) for at, role in ROLES.items()}, default=None)
        self.sheet.refuse(self.split, roles.is_null(), "is no role; use train, validation or test")
        no_label = (roles == int(Role.TRAIN)) & pl.Series(labels == UNKNOWN)
        self.sheet.refuse(self.split, no_label, "is for a node with no label; empty this cell")
        return roles.to_numpy()

    def times(self) -> Floats | None:
        if not self.time:
            return None
        decimal = decimal_mark(self.sheet, [self.time], self.settings.decimal)
        return as_times(self.sheet, self.time, decimal)


def id_names(settings: ReadSettings) -> tuple[str, ...]:
    return (settings.id_column,) if settings.id_column else ID


def end_names(settings: ReadSettings) -> tuple[tuple[str, str], ...]:
    return (settings.edge_columns,) if settings.edge_columns else ENDS


def end_columns(edges: Sheet, settings: ReadSettings) -> list[str]:
    pairs = end_names(settings)
    found = next((pair for pair in pairs if all(map(edges.find, pair))), pairs[0])
    return [edges.require(name, option="--edge-columns") for name in found]


def _features(named: Named, feature_list: Sheet | None, notes: list[str]) -> Features:
    nodes, settings = named.sheet, named.settings
    others = [name for name in nodes.cells.columns if name not in named.taken.values()]
    check_limit("feature columns", len(others), nodes.source)
    categorical = [nodes.require(name) for name in settings.categorical_columns]
    if settings.feature_columns is not None:
        wanted = [nodes.require(name) for name in settings.feature_columns]
    else:
        # Data frames save their row numbers under no name, and spreadsheets their empty columns.
        real = (name for name in others if not name.startswith("Unnamed: "))
        wanted = [] if feature_list else [at for at in real if nodes[at].is_not_null().any()]
    if named.label in wanted:
        raise GraphdoorError(f"{named.label} is the label; take it out of --feature-columns.")
    wanted = [name for name in wanted if name not in named.ignored]
    features, free_text = Features(len(nodes.rows)), []
    decimal = decimal_mark(nodes, [at for at in wanted if at not in categorical], settings.decimal)
    for name in wanted:
        if not features.add_column(nodes, name, decimal, categorical=name in categorical):
            free_text.append(name)
    if feature_list:
        rows = named.rows_of(feature_list, feature_list.require(*NODE))
        repeats = features.add_list(feature_list, rows, settings.decimal)
        notes.append(
            f"Features: {feature_list.source}; repeated entries, counted once: {repeats:,}."
        )
    used = set(wanted)
    grouped = zip(features.names, features.groups, strict=True)
    one_hot = dict.fromkeys(name.partition("=")[0] for name, group in grouped if group >= 0)
    large = (columns[abs(values) > 2**24] for _, columns, values in features.cells)
    remarks = {
        "Feature columns": [name for name in wanted if name not in free_text],
        "Of those, taken as categories": list(one_hot),
        "Rounded to about 7 digits": [
            features.names[at] for part in large for at in np.unique(part)
        ],
        "Node columns that are not used": [name for name in others if name not in used],
        "Left out as free text, unless listed in --categorical-columns": free_text,
    }
    notes += [f"{what}: {listed(names)}." for what, names in remarks.items() if names]
    return features
