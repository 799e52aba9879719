//! Messages for predicted distributions, and for an outcome's support and bins.

use std::sync::Arc;

use prost::Message;

use super::convert::{ProtoConvert, decode_arrays, decode_u16, require_field, validate_length};
use super::derivation::{DerivationProto, decode_derivation, encode_derivation};
use crate::distribution::{
    DensityAxis, Distribution, Lattice, MixtureComponent, OutcomeGrid, QuantileReweighting, Support,
};
use crate::outcome::OutcomeBins;
use crate::{Error, Result};

#[derive(Message)]
pub(crate) struct DistributionProto {
    #[prost(message, optional, tag = 1)]
    pub support: Option<SupportProto>,
    #[prost(message, repeated, tag = 2)]
    pub components: Vec<MixtureComponentProto>,
    #[prost(message, repeated, tag = 3)]
    pub reweightings: Vec<QuantileReweightingProto>,
    /// Absent for a model's own prediction.
    #[prost(message, optional, tag = 4)]
    pub derivation: Option<DerivationProto>,
}

#[derive(Message)]
pub(crate) struct SupportProto {
    #[prost(bool, tag = 1)]
    pub integer: bool,
    /// Absent if there is no lower bound.
    #[prost(double, optional, tag = 2)]
    pub lower: Option<f64>,
    /// Absent if there is no upper bound.
    #[prost(double, optional, tag = 3)]
    pub upper: Option<f64>,
    #[prost(double, repeated, tag = 4)]
    pub atoms: Vec<f64>,
    #[prost(bool, tag = 5)]
    pub tails: bool,
    #[prost(bool, tag = 6)]
    pub declared: bool,
    #[prost(double, optional, tag = 7)]
    pub median: Option<f64>,
    #[prost(double, optional, tag = 8)]
    pub range: Option<f64>,
    /// The probability reserved for values outside an inferred support.
    #[prost(double, optional, tag = 9)]
    pub out_of_support_probability: Option<f64>,
    /// The distance between the values of an integer outcome; absent if it is 1.
    #[prost(double, optional, tag = 10)]
    pub step: Option<f64>,
    /// The value from which steps are counted; absent if it is 0.
    #[prost(double, optional, tag = 11)]
    pub origin: Option<f64>,
    /// The widths of the cells that take the mass past each bound; empty if it is renormalized.
    #[prost(double, repeated, tag = 12)]
    pub clip_widths: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct MixtureComponentProto {
    #[prost(message, optional, tag = 1)]
    pub grid: Option<OutcomeGridProto>,
    /// Row-major, one for each bin.
    #[prost(double, repeated, tag = 2)]
    pub masses: Vec<f64>,
    /// Each row's location and scale; empty for the identity.
    #[prost(double, repeated, tag = 3)]
    pub location_scale: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct QuantileReweightingProto {
    #[prost(uint32, tag = 1)]
    pub component_count: u32,
    #[prost(double, repeated, tag = 2)]
    pub knots: Vec<f64>,
    /// Row-major, one for each interval between knots.
    #[prost(double, repeated, tag = 3)]
    pub masses: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct OutcomeBinsProto {
    #[prost(message, optional, tag = 1)]
    pub grid: Option<OutcomeGridProto>,
    #[prost(double, repeated, tag = 2)]
    pub bin_edges: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct OutcomeGridProto {
    #[prost(message, optional, tag = 1)]
    pub axis: Option<DensityAxisProto>,
    #[prost(uint32, tag = 2)]
    pub lower_atom_count: u32,
    #[prost(uint32, tag = 3)]
    pub bin_count: u32,
}

#[derive(Message)]
pub(crate) struct DensityAxisProto {
    /// The edges of the segments of constant density.
    #[prost(double, repeated, tag = 1)]
    pub edges: Vec<f64>,
    /// For each segment, its bin.
    #[prost(uint32, repeated, tag = 2)]
    pub segment_bins: Vec<u32>,
    /// For each segment, its fraction of the bin's mass.
    #[prost(double, repeated, tag = 3)]
    pub segment_fractions: Vec<f64>,
    /// The exponent of the power-law tail below the first edge; absent if there is no such tail.
    #[prost(double, optional, tag = 4)]
    pub lower_tail_power: Option<f64>,
    /// The same above the last edge.
    #[prost(double, optional, tag = 5)]
    pub upper_tail_power: Option<f64>,
}

impl ProtoConvert for Distribution {
    type Proto = DistributionProto;

    fn estimate_proto_bytes(&self) -> usize {
        self.len() * (self.bin_count() + 4) * size_of::<f64>()
    }

    fn to_proto(&self) -> DistributionProto {
        DistributionProto {
            support: Some(self.support.to_proto()),
            components: self.components.iter().map(MixtureComponent::to_proto).collect(),
            reweightings: self.reweightings.iter().map(QuantileReweighting::to_proto).collect(),
            derivation: self.derivation.as_ref().map(encode_derivation),
        }
    }

    fn from_proto(proto: DistributionProto) -> Result<Self> {
        let support = Arc::new(Support::from_required(proto.support, "Distribution.support")?);
        let derivation = proto.derivation.map(|proto| decode_derivation(proto, &support));
        Ok(Self {
            support,
            components: MixtureComponent::from_repeated(proto.components)?.into(),
            reweightings: QuantileReweighting::from_repeated(proto.reweightings)?.into(),
            derivation: derivation.transpose()?,
        })
    }
}

impl ProtoConvert for Support {
    type Proto = SupportProto;

    fn to_proto(&self) -> SupportProto {
        SupportProto {
            integer: self.integer,
            lower: self.lower,
            upper: self.upper,
            atoms: self.atoms.clone(),
            tails: self.tails,
            declared: self.declared,
            median: Some(self.median),
            range: Some(self.range),
            out_of_support_probability: Some(self.out_of_support_probability),
            step: Some(self.lattice.step()).filter(|&step| step != 1.0),
            origin: Some(self.lattice.origin()).filter(|&origin| origin != 0.0),
            clip_widths: self.clip_widths.map_or(vec![], Vec::from),
        }
    }

    fn from_proto(proto: SupportProto) -> Result<Self> {
        if !proto.clip_widths.is_empty() {
            validate_length(&proto.clip_widths, "Support.clip_widths", 2)?;
        }
        Ok(Self {
            clip_widths: proto.clip_widths.try_into().ok(),
            integer: proto.integer,
            lattice: Lattice::new(proto.step.unwrap_or(1.0), proto.origin.unwrap_or(0.0))
                .map_err(|reason| Error::Format(format!("a support's {reason}")))?,
            lower: proto.lower,
            upper: proto.upper,
            atoms: proto.atoms,
            tails: proto.tails,
            declared: proto.declared,
            median: require_field(proto.median, "Support.median")?,
            range: require_field(proto.range, "Support.range")?,
            out_of_support_probability: require_field(
                proto.out_of_support_probability,
                "Support.out_of_support_probability",
            )?,
        })
    }
}

impl ProtoConvert for MixtureComponent {
    type Proto = MixtureComponentProto;

    fn to_proto(&self) -> MixtureComponentProto {
        MixtureComponentProto {
            grid: Some(self.grid.to_proto()),
            masses: self.masses.clone(),
            location_scale: self.location_scale.as_flattened().to_vec(),
        }
    }

    fn from_proto(proto: MixtureComponentProto) -> Result<Self> {
        Ok(Self {
            grid: Arc::new(OutcomeGrid::from_required(proto.grid, "MixtureComponent.grid")?),
            masses: proto.masses,
            location_scale: decode_arrays(
                &proto.location_scale,
                "MixtureComponent.location_scale",
            )?,
        })
    }
}

impl ProtoConvert for QuantileReweighting {
    type Proto = QuantileReweightingProto;

    fn to_proto(&self) -> QuantileReweightingProto {
        QuantileReweightingProto {
            component_count: self.component_count as u32,
            knots: self.knots.to_vec(),
            masses: self.masses.clone(),
        }
    }

    fn from_proto(proto: QuantileReweightingProto) -> Result<Self> {
        Ok(Self {
            component_count: proto.component_count as usize,
            knots: proto.knots.into(),
            masses: proto.masses,
        })
    }
}

impl ProtoConvert for OutcomeBins {
    type Proto = OutcomeBinsProto;

    fn to_proto(&self) -> OutcomeBinsProto {
        OutcomeBinsProto { grid: Some(self.grid.to_proto()), bin_edges: self.bin_edges.clone() }
    }

    fn from_proto(proto: OutcomeBinsProto) -> Result<Self> {
        let grid = Arc::new(OutcomeGrid::from_required(proto.grid, "OutcomeBins.grid")?);
        Ok(Self { grid, bin_edges: proto.bin_edges })
    }
}

impl ProtoConvert for OutcomeGrid {
    type Proto = OutcomeGridProto;

    fn to_proto(&self) -> OutcomeGridProto {
        OutcomeGridProto {
            axis: Some(self.axis.to_proto()),
            lower_atom_count: self.lower_atom_count as u32,
            bin_count: self.bin_count as u32,
        }
    }

    fn from_proto(proto: OutcomeGridProto) -> Result<Self> {
        Ok(Self {
            axis: DensityAxis::from_required(proto.axis, "OutcomeGrid.axis")?,
            lower_atom_count: proto.lower_atom_count as usize,
            bin_count: proto.bin_count as usize,
        })
    }
}

impl ProtoConvert for DensityAxis {
    type Proto = DensityAxisProto;

    fn to_proto(&self) -> DensityAxisProto {
        let (segment_bins, segment_fractions) =
            self.segments.iter().map(|&(bin, fraction)| (u32::from(bin), fraction)).unzip();
        let [lower_tail_power, upper_tail_power] = self.tail_powers;
        DensityAxisProto {
            edges: self.edges.clone(),
            segment_bins,
            segment_fractions,
            lower_tail_power,
            upper_tail_power,
        }
    }

    fn from_proto(proto: DensityAxisProto) -> Result<Self> {
        let (bins, fractions) = (proto.segment_bins, proto.segment_fractions);
        validate_length(&fractions, "DensityAxis.segment_fractions", bins.len())?;
        let segments = std::iter::zip(bins, fractions)
            .map(|(bin, fraction)| Ok((decode_u16(bin, "DensityAxis.segment_bins")?, fraction)))
            .collect::<Result<_>>()?;
        let tail_powers = [proto.lower_tail_power, proto.upper_tail_power];
        Ok(Self { edges: proto.edges, segments, tail_powers })
    }
}
