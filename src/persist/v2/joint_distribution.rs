//! Messages for predicted joint distributions.

use std::sync::Arc;

use prost::Message;

use super::convert::{ProtoConvert, decode_u16, split_column, validate_length};
use super::{BitSetsProto, CopulaProto, DistributionProto, OutcomeLayoutProto};
use crate::Result;
use crate::distribution::Distribution;
use crate::joint::{Copula, CopulaRow, JointDistribution, OutcomeLayout};

#[derive(Message)]
pub(crate) struct JointDistributionProto {
    #[prost(message, optional, tag = 1)]
    pub layout: Option<OutcomeLayoutProto>,
    #[prost(message, repeated, tag = 2)]
    pub outcomes: Vec<PredictedOutcomeProto>,
    #[prost(message, repeated, tag = 3)]
    pub copulas: Vec<CopulaProto>,
    #[prost(message, optional, tag = 4)]
    pub copula_rows: Option<CopulaRowsProto>,
}

#[derive(Message)]
pub(crate) struct PredictedOutcomeProto {
    /// One for each combination of the classes that this outcome is conditioned on.
    #[prost(message, repeated, tag = 1)]
    pub marginals: Vec<DistributionProto>,
    /// Absent unless the distribution is conditioned on this outcome's value.
    #[prost(message, optional, tag = 2)]
    pub given: Option<GivenValuesProto>,
}

#[derive(Message)]
pub(crate) struct GivenValuesProto {
    /// One for each row.
    #[prost(double, repeated, tag = 1)]
    pub values: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct CopulaRowsProto {
    /// One for each row.
    #[prost(uint32, repeated, tag = 1)]
    pub copula_indices: Vec<u32>,
    #[prost(uint32, tag = 2)]
    pub feature_count: u32,
    /// Row-major.
    #[prost(uint32, repeated, tag = 3)]
    pub feature_bins: Vec<u32>,
    /// For each row, its number of `in_bag_trees`: one for each factor, or 0 for a new row.
    #[prost(uint32, repeated, tag = 4)]
    pub mask_counts: Vec<u32>,
    /// Masks of the trees that were trained on a row.
    #[prost(message, optional, tag = 5)]
    pub in_bag_trees: Option<BitSetsProto>,
}

impl ProtoConvert for JointDistribution {
    type Proto = JointDistributionProto;

    fn estimate_proto_bytes(&self) -> usize {
        self.marginals.iter().flatten().map(ProtoConvert::estimate_proto_bytes).sum()
    }

    fn to_proto(&self) -> JointDistributionProto {
        let outcomes = self.marginals.iter().zip(&self.given_values).map(|(marginals, given)| {
            PredictedOutcomeProto {
                marginals: marginals.iter().map(Distribution::to_proto).collect(),
                given: given.clone().map(|values| GivenValuesProto { values }),
            }
        });
        JointDistributionProto {
            layout: Some(self.layout.to_proto()),
            outcomes: outcomes.collect(),
            copulas: self.copulas.iter().map(|copula| copula.to_proto()).collect(),
            copula_rows: Some(self.copula_rows.to_proto()),
        }
    }

    fn from_proto(proto: JointDistributionProto) -> Result<Self> {
        let (mut marginals, mut given_values) = (vec![], vec![]);
        for outcome in proto.outcomes {
            marginals.push(Distribution::from_repeated(outcome.marginals)?);
            given_values.push(outcome.given.map(|given| given.values));
        }
        let layout = OutcomeLayout::from_required(proto.layout, "JointDistribution.layout")?;
        Ok(Self {
            layout: Arc::new(layout),
            marginals,
            copulas: Copula::from_repeated(proto.copulas)?.into_iter().map(Arc::new).collect(),
            copula_rows: Vec::from_required(proto.copula_rows, "JointDistribution.copula_rows")?,
            given_values,
        })
    }
}

impl ProtoConvert for Vec<CopulaRow> {
    type Proto = CopulaRowsProto;

    fn to_proto(&self) -> CopulaRowsProto {
        let mut proto = CopulaRowsProto::default();
        for row in self {
            let masks = row.in_bag_trees.iter().map(|mask| mask.bytes());
            proto.push_row(row.copula_index as u32, &row.feature_bins, masks);
        }
        proto
    }

    fn from_proto(proto: CopulaRowsProto) -> Result<Self> {
        let row_count = proto.copula_indices.len();
        validate_length(&proto.mask_counts, "CopulaRows.mask_counts", row_count)?;
        let row_lengths = std::iter::repeat_n(proto.feature_count as usize, row_count);
        let bins = split_column(&proto.feature_bins, "CopulaRows.feature_bins", row_lengths)?;
        let all_masks = proto.in_bag_trees.unwrap_or_default().into_sets()?;
        let mask_counts = proto.mask_counts.iter().map(|&count| count as usize);
        let masks = split_column(&all_masks, "CopulaRows.in_bag_trees", mask_counts)?;

        let decode_bin = |&bin: &u32| decode_u16(bin, "CopulaRows.feature_bins");
        let decode_row = |row: usize| {
            Ok(CopulaRow {
                feature_bins: bins[row].iter().map(decode_bin).collect::<Result<_>>()?,
                copula_index: proto.copula_indices[row] as usize,
                in_bag_trees: masks[row].to_vec(),
            })
        };
        (0..row_count).map(decode_row).collect()
    }
}

impl CopulaRowsProto {
    /// Appends a row. All rows must have the same number of `feature_bins`.
    pub fn push_row<'a>(
        &mut self,
        copula_index: u32,
        feature_bins: &[u16],
        masks: impl ExactSizeIterator<Item = &'a [u8]>,
    ) {
        self.copula_indices.push(copula_index);
        self.feature_count = feature_bins.len() as u32;
        self.feature_bins.extend(feature_bins.iter().map(|&bin| u32::from(bin)));
        self.mask_counts.push(masks.len() as u32);
        masks.for_each(|mask| self.in_bag_trees.get_or_insert_default().push_set(mask));
    }
}
