//! Migrates the binning of a table's columns.

use super::Migrate;
use crate::Result;
use crate::persist::v1::{BinMapperV1, BinningV1, FeatureV1, IntegerTypeV1};
use crate::persist::v2::{
    BinMapperProto, BinningProto, CategoricalBinsProto, ConstantColumnProto, FeatureProto,
    FloatBinsProto, IntegerBinsProto, IntegerTypeProto,
};

impl Migrate for BinningV1 {
    type Proto = BinningProto;

    fn migrate(self) -> Result<BinningProto> {
        Ok(BinningProto { features: self.features.migrate()?, is_named: self.is_named })
    }
}

impl Migrate for FeatureV1 {
    type Proto = FeatureProto;

    fn migrate(self) -> Result<FeatureProto> {
        let mapper = match self.mapper {
            BinMapperV1::Empty => BinMapperProto::Empty(()),
            BinMapperV1::Float(thresholds) => BinMapperProto::Float(FloatBinsProto { thresholds }),
            BinMapperV1::Integer { integer_type, thresholds } => {
                let integer_type = migrate_integer_type(integer_type);
                BinMapperProto::Integer(IntegerBinsProto::new(integer_type, &thresholds))
            }
            BinMapperV1::Categorical { labels, has_rare_bin, from_numbers } => {
                let bins = CategoricalBinsProto {
                    labels,
                    has_rare_bin,
                    from_numbers,
                    matches_variants: false,
                };
                BinMapperProto::Categorical(bins)
            }
            BinMapperV1::Constant(integer_type) => BinMapperProto::Constant(ConstantColumnProto {
                integer_type: integer_type.map(migrate_integer_type),
            }),
        };
        Ok(FeatureProto {
            name: self.name,
            had_missing: self.had_missing,
            mapper: Some(mapper),
            ..Default::default()
        })
    }
}

fn migrate_integer_type(integer_type: IntegerTypeV1) -> i32 {
    i32::from(match integer_type {
        IntegerTypeV1::Number => IntegerTypeProto::Number,
        IntegerTypeV1::LocalTime => IntegerTypeProto::LocalTime,
        IntegerTypeV1::Instant => IntegerTypeProto::Instant,
        IntegerTypeV1::Duration => IntegerTypeProto::Duration,
        IntegerTypeV1::TimeOfDay => IntegerTypeProto::TimeOfDay,
    })
}
