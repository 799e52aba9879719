"""Converts the arrays and data frames of any library to the column buffers that Rust borrows."""

from densewood._input.alignment import validate_row_alignment
from densewood._input.buffers import format_label
from densewood._input.censored import is_censored, read_censored, reject_censored
from densewood._input.columns import convert_to_mapping
from densewood._input.outcomes import (
    create_class_series,
    encode_classes,
    read_class_outcome,
    read_numeric_outcome,
    read_outcome_array,
    read_outcome_columns,
)
from densewood._input.prediction_table import read_prediction_table
from densewood._input.table import Table, find_column_index, read_table
from densewood._input.to_polars import convert_to_frame
from densewood._input.training_table import read_training_table
from densewood._input.typed_table import convert_to_typed_table
from densewood._input.vectors import (
    RowInfo,
    is_scalar,
    parse_string_vector,
    read_floats,
    read_points,
    read_row_info,
)

__all__ = [
    "RowInfo",
    "Table",
    "convert_to_frame",
    "convert_to_mapping",
    "convert_to_typed_table",
    "create_class_series",
    "encode_classes",
    "find_column_index",
    "format_label",
    "is_censored",
    "is_scalar",
    "parse_string_vector",
    "read_censored",
    "read_class_outcome",
    "read_floats",
    "read_numeric_outcome",
    "read_outcome_array",
    "read_outcome_columns",
    "read_points",
    "read_prediction_table",
    "read_row_info",
    "read_table",
    "read_training_table",
    "reject_censored",
    "validate_row_alignment",
]
