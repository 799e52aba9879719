//! The input of a fit or a prediction: tables, their conversion to bin indices, row weights and
//! groups, and random subsets of rows.

mod binning;
mod censored;
mod rows;
mod sample;
pub(crate) mod sampling;
mod table;
mod terms;
pub(crate) mod text;
mod weight_tiers;
mod weights;

pub use binning::ColumnCheck;
pub(crate) use binning::{
    Bin, BinEncoder, BinMapper, BinMatrix, BinnedTable, Binning, CategoryBins, EncodingPlan,
    Feature, FeatureProfile, FeatureUsage, RawRows, SubstitutedColumn, TrainingFeatures,
    count_distinct_floats, find_quantile_edges, impl_check_input, monotonic, with_matrix,
};
pub use censored::Censored;
pub(crate) use rows::{RowSelection, gather_optional_rows, gather_rows};
pub use sample::RowInfo;
pub(crate) use sample::Sample;
pub(crate) use table::OwnedColumn;
pub use table::{Column, IntegerType, MISSING_CODE, Strided, Table, Values};
#[cfg(feature = "python")]
pub(crate) use table::{MatrixElements, NumericMatrix};
pub(crate) use table::{extend_hash, to_canonical_bits};
pub(crate) use terms::{TermColumns, TermReader};
pub(crate) use weight_tiers::{WeightRegion, WeightTiers, equalize_weight_tiers};
