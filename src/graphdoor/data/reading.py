"""How to read a folder of tables, data frames or a NetworkX graph."""

from typing import Literal

from pydantic import ConfigDict

from graphdoor.base.settings import Settings


class ReadSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    nodes_file: str | None = None
    """The node table in the folder: a file, or a folder of parts. By default nodes or target."""
    edges_file: str | None = None
    """The edge table. By default edges."""
    features_file: str | None = None
    """Sparse features, as a table of (node, feature, value) or as JSON. By default features."""
    id_column: str | None = None
    """The node table's column of ids. By default id. Without a header, columns count from 0."""
    row_ids: bool = False
    """The node table has no ids, and the edges name its rows by number, from 0."""
    nodes_from_edges: bool = False
    """Add the nodes that only the edges name, without a label."""
    label_column: str | None = None
    """The node table's column of labels. By default label."""
    split_column: str | None = None
    """Its column of train, validation, test or unlabelled. By default split, if there is one."""
    time_column: str | None = None
    """Its column of numbers or dates to split by: train on the earliest, test on the latest."""
    feature_columns: tuple[str, ...] | None = None
    """Its columns to use as features. By default all others, unless there is a features file."""
    ignore_columns: tuple[str, ...] = ()
    """Its columns not to use."""
    categorical_columns: tuple[str, ...] = ()
    """Its columns that are categories though they look like numbers or dates."""
    edge_columns: tuple[str, str] | None = None
    """The edge table's two columns of ids. By default source and target, or from and to."""
    edge_weight_column: str | None = None
    """Its column of weights. By default weight, if there is one; '' for none."""
    edge_type_column: str | None = None
    """Its column of types. By default type, if there is one."""
    edge_time_column: str | None = None
    """Its column of numbers or dates. By default time or timestamp, if there is one."""
    directed: bool | None = None
    """Whether edges keep their direction. By default those of a table or a list of pairs do not."""
    unknown_labels: tuple[str, ...] | None = None
    """Labels that mean unknown, such as NA. An empty label always does."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which numbers such as 1,234 leave it open."""
    date_format: str | None = None
    """The format of dates such as 01/02/2024 that leave it open, as for strptime: %d/%m/%Y."""
