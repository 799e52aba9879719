//! Migrates distributions, and an outcome's support and bins.

use super::{Migrate, OUT_OF_SUPPORT_PROBABILITY, TAIL_POWER};
use crate::Result;
use crate::persist::v1::{
    DensityAxisV1, DistributionV1, MixtureComponentV1, OutcomeBinsV1, OutcomeGridV1,
    QuantileReweightingV1, SupportV1,
};
use crate::persist::v2::{
    DensityAxisProto, DistributionProto, MixtureComponentProto, OutcomeBinsProto, OutcomeGridProto,
    QuantileReweightingProto, SupportProto,
};

impl Migrate for DistributionV1 {
    type Proto = DistributionProto;

    fn migrate(self) -> Result<DistributionProto> {
        Ok(DistributionProto {
            support: Some(self.support.migrate()?),
            components: self.components.migrate()?,
            reweightings: self.reweightings.migrate()?,
            derivation: None,
        })
    }
}

impl Migrate for SupportV1 {
    type Proto = SupportProto;

    fn migrate(self) -> Result<SupportProto> {
        Ok(SupportProto {
            integer: self.integer,
            lower: self.lower,
            upper: self.upper,
            atoms: self.atoms,
            tails: self.tails,
            declared: self.declared,
            median: Some(self.median),
            range: Some(self.range),
            out_of_support_probability: Some(OUT_OF_SUPPORT_PROBABILITY),
            step: None,
            origin: None,
            clip_widths: vec![],
        })
    }
}

impl Migrate for MixtureComponentV1 {
    type Proto = MixtureComponentProto;

    fn migrate(self) -> Result<MixtureComponentProto> {
        Ok(MixtureComponentProto {
            grid: Some(self.grid.migrate()?),
            masses: self.masses,
            location_scale: self.location_scale.into_flattened(),
        })
    }
}

impl Migrate for QuantileReweightingV1 {
    type Proto = QuantileReweightingProto;

    fn migrate(self) -> Result<QuantileReweightingProto> {
        Ok(QuantileReweightingProto {
            component_count: self.component_count,
            knots: self.knots,
            masses: self.masses,
        })
    }
}

impl Migrate for OutcomeBinsV1 {
    type Proto = OutcomeBinsProto;

    fn migrate(self) -> Result<OutcomeBinsProto> {
        Ok(OutcomeBinsProto { grid: Some(self.grid.migrate()?), bin_edges: self.bin_edges })
    }
}

impl Migrate for OutcomeGridV1 {
    type Proto = OutcomeGridProto;

    fn migrate(self) -> Result<OutcomeGridProto> {
        Ok(OutcomeGridProto {
            axis: Some(self.axis.migrate()?),
            lower_atom_count: self.lower_atom_count,
            bin_count: self.bin_count,
        })
    }
}

impl Migrate for DensityAxisV1 {
    type Proto = DensityAxisProto;

    fn migrate(self) -> Result<DensityAxisProto> {
        Ok(DensityAxisProto {
            edges: self.edges,
            segment_bins: self.segments.iter().map(|&(bin, _)| bin.into()).collect(),
            segment_fractions: self.segments.iter().map(|&(_, fraction)| fraction).collect(),
            lower_tail_power: self.is_unbounded[0].then_some(TAIL_POWER),
            upper_tail_power: self.is_unbounded[1].then_some(TAIL_POWER),
        })
    }
}
