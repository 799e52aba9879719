//! Tells a rare segment from outliers. Both lie far from the other outcomes, but a segment's rows
//! share a feature's bin, so the location model can fit them.

use crate::data::{Bin, BinnedTable, with_matrix};

const MIN_SEGMENT_ROWS: usize = 10;

/// Returns, for each row, whether it is one of `distant_rows` in a bin that those rows mostly fill.
pub(super) fn find_segment_rows(features: &BinnedTable, distant_rows: &[u32]) -> Vec<bool> {
    let mut is_segment = vec![false; features.row_count()];
    for feature in 0..features.feature_count() {
        let mut rows: Vec<_> =
            features.gather_column(feature, distant_rows).into_iter().zip(distant_rows).collect();
        rows.sort_unstable();
        let frequent =
            rows.chunk_by(|a, b| a.0 == b.0).filter(|rows| rows.len() >= MIN_SEGMENT_ROWS);
        for rows in frequent {
            let (bin, max_count) = (usize::from(rows[0].0), 2 * rows.len());
            let is_mostly_distant = with_matrix!(features, matrix => {
                matrix.get_column(feature).iter().filter(|other| other.index() == bin).nth(max_count).is_none()
            });
            rows.iter().for_each(|&(_, &row)| is_segment[row as usize] |= is_mostly_distant);
        }
    }
    is_segment
}
