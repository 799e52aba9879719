//! Checks that format 2 round-trips models, and that it rejects invalid messages.

use prost::Message;

use super::*;
use crate::boosting::{BoostingParams, BoostingRegressor};
use crate::data::{BinMapper, Feature};
use crate::density::DensityForest;
use crate::honest::OutcomeNormalizer;
use crate::persist::Saved;
use crate::persist::container::encode_file;
use crate::{Column, RowInfo, Run, Table};

/// A varint field with the tag 1000 and the value 1.
const UNKNOWN_FIELD: [u8; 3] = [0xc0, 0x3e, 1];

fn fit_boosted_proto() -> BoostedModelProto {
    let x: Vec<f64> = (0..100).map(f64::from).collect();
    let table = Table::new(vec![Column::floats("x", &x)]).unwrap();
    let params = BoostingParams::default();
    let model = params.fit_regressor(&table, &x, RowInfo::default(), None, &Run::with_threads(1));
    model.unwrap().to_proto().model.unwrap()
}

/// Returns the error from loading a regressor whose `model` field holds `model_bytes`.
fn get_load_error(model_bytes: &[u8]) -> String {
    // prost encodes a `Vec<u8>` as a message whose field 1 holds the bytes.
    let append_payload = |buffer: &mut Vec<u8>| {
        buffer.extend(model_bytes.to_vec().encode_to_vec());
        Ok(())
    };
    let bytes = encode_file(BoostingRegressor::KIND, "", append_payload).unwrap();
    BoostingRegressor::from_bytes(&bytes).unwrap_err().to_string()
}

#[track_caller]
fn assert_edit_is_rejected(edit: impl FnOnce(&mut BoostedModelProto), expected: &str) {
    let mut proto = fit_boosted_proto();
    edit(&mut proto);
    let message = get_load_error(&proto.encode_to_vec());
    assert!(message.contains(expected), "{message}");
}

fn get_structures(proto: &mut BoostedModelProto) -> &mut TreeStructuresProto {
    proto.ensemble.as_mut().unwrap().structures.as_mut().unwrap()
}

/// Asserts that `proto` is unchanged by decoding it to a `T` and encoding that.
#[track_caller]
fn assert_round_trips<T: ProtoConvert>(proto: T::Proto) -> T {
    let bytes = proto.encode_to_vec();
    let value = T::from_proto(decode_message(&bytes).unwrap()).unwrap();
    assert_eq!(value.to_proto().encode_to_vec(), bytes);
    value
}

#[test]
fn unknown_field_in_a_nested_message_is_rejected() {
    let model_bytes = [fit_boosted_proto().encode_to_vec(), UNKNOWN_FIELD.to_vec()].concat();
    assert!(get_load_error(&model_bytes).contains("a field that this release does not support"));
}

#[test]
fn unknown_enum_value_is_rejected() {
    assert_edit_is_rejected(|proto| proto.link = 99, "BoostedModel.link (99)");
    assert_edit_is_rejected(|proto| get_structures(proto).condition_types[0] = 9, "upgrade");
}

#[test]
fn missing_field_is_named() {
    assert_edit_is_rejected(|proto| proto.binning = None, "BoostedModel.binning is missing");
    assert_edit_is_rejected(|proto| proto.outcome_scale = None, "outcome_scale is missing");
}

#[test]
fn lengths_are_checked_before_allocation() {
    assert_edit_is_rejected(|proto| get_structures(proto).split_counts[0] = u32::MAX, "types has");
    assert_edit_is_rejected(
        |proto| get_structures(proto).threshold_bins.push(1),
        "too many values",
    );
}

#[test]
fn well_formed_message_is_still_validated() {
    assert_edit_is_rejected(|proto| get_structures(proto).features[0] = 1, "is damaged");
}

#[test]
fn negative_zero_and_nan_keep_their_bits() {
    let proto = OutcomeNormalizerProto { scale: Some(-f64::NAN), origin: Some(-0.0) };
    let normalizer: OutcomeNormalizer = assert_round_trips(proto);
    assert_eq!(normalizer.scale.to_bits(), (-f64::NAN).to_bits());
    assert_eq!(normalizer.origin.to_bits(), (-0.0f64).to_bits());
}

#[test]
fn integer_thresholds_keep_all_128_bits() {
    let expected = [i128::MIN, -(1 << 64), -1, 0, 1 << 63, u64::MAX.into(), i128::MAX];
    let mapper = Some(BinMapperProto::Integer(IntegerBinsProto::new(0, &expected)));
    let feature: Feature = assert_round_trips(FeatureProto { mapper, ..Default::default() });
    let BinMapper::Integer { thresholds, .. } = feature.mapper else { panic!() };
    assert_eq!(thresholds, expected);
}

#[test]
fn node_counts_mix_bytes_and_floats() {
    let forest: DensityForest = assert_round_trips(DensityForestProto {
        space: Some(JointSpaceProto::default()),
        structures: Some(TreeStructuresProto { split_counts: vec![0; 3], ..Default::default() }),
        small_counts: vec![0, 254, OTHER_COUNT, OTHER_COUNT, 3, OTHER_COUNT],
        other_counts: vec![0.5, 255.0, 1e9],
    });
    let nodes = forest.trees.iter().flat_map(|tree| &tree.counts);
    let counts: Vec<f32> = nodes.flat_map(|node| [node.n_xy, node.n_x]).collect();
    assert_eq!(counts, [0.0, 254.0, 0.5, 255.0, 3.0, 1e9]);
}
