"""How to read a folder of tables."""

from typing import Literal

from graphdoor.base.settings import Settings


class ReadSettings(Settings):
    nodes_file: str | None = None
    """The node table in the folder. By default nodes or target (.csv, .tsv, .parquet)."""
    edges_file: str | None = None
    """The edge table. By default edges."""
    features_file: str | None = None
    """Sparse features, as a table of (node, feature, value) or as JSON. By default features."""
    id_column: str | None = None
    """The node table's column of ids. By default id."""
    label_column: str | None = None
    """Its column of labels. By default label."""
    split_column: str | None = None
    """Its column of train, validation, test or unlabelled. By default split, if there is one."""
    time_column: str | None = None
    """Its column of numbers or ISO dates to split by: train on the earliest, test on the latest."""
    edge_columns: tuple[str, str] | None = None
    """The edge table's two columns of ids. By default source and target, or from and to."""
    directed: bool | None = None
    """Whether edges keep their direction. By default those of a table or a list of pairs do not."""
    feature_columns: tuple[str, ...] | None = None
    """Its columns to use as features. By default all others, unless there is a features file."""
    ignore_columns: tuple[str, ...] = ()
    """Its columns not to use."""
    categorical_columns: tuple[str, ...] = ()
    """Its columns that are categories though they look like numbers."""
    unknown_labels: tuple[str, ...] | None = None
    """Labels that mean unknown, such as NA. An empty label always does."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which numbers such as 1,234 leave it open."""
