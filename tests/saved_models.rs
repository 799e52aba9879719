//! The models that Python saved load in Rust, in their own format and in the current one, and no
//! corruption of them causes a panic.

mod exercise;
mod fixtures;

use std::collections::HashSet;
use std::path::Path;

use densewood::boosting::BoostingRegressor;
use densewood::persist::{Envelope, Saved, VERSION};
use exercise::{CHECKSUM_LENGTH, HEADER_LENGTH, load_and_exercise, repair_container};
use fixtures::{Fixture, resave_model};

const BIT_FLIPS_PER_FILE: usize = 100;

fn read_fixtures() -> Vec<Fixture> {
    fixtures::read_fixtures(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved"))
}

/// Returns each fixture as it is stored, and again in the current format.
fn read_fixtures_in_both_formats() -> impl Iterator<Item = Fixture> {
    read_fixtures().into_iter().flat_map(|fixture| {
        let name = format!("{} in format {VERSION}", fixture.name);
        [Fixture { name, bytes: resave_model(&fixture.bytes).unwrap() }, fixture]
    })
}

#[test]
fn every_model_type_loads_and_predicts_in_every_format() {
    let mut tested = HashSet::new();
    for Fixture { name, bytes } in read_fixtures_in_both_formats() {
        load_and_exercise(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        let envelope = Envelope::open(&bytes).unwrap();
        tested.insert((envelope.version, envelope.kind.to_owned()));
    }
    // Format 1 has no causal models.
    tested.retain(|(_, kind)| !kind.starts_with("causal"));
    assert_eq!(tested.len(), 9 * VERSION as usize, "{tested:?}");
}

#[test]
fn current_format_round_trips_exactly() {
    for Fixture { name, bytes } in read_fixtures() {
        let resaved = resave_model(&bytes).unwrap();
        assert!(resave_model(&resaved).unwrap() == resaved, "{name}");
    }
}

#[test]
fn current_format_is_about_as_compact_as_format_1() {
    for Fixture { name, bytes } in read_fixtures() {
        let (old_size, new_size) = (bytes.len(), resave_model(&bytes).unwrap().len());
        assert!(new_size < old_size * 103 / 100 + 150, "{name}: {old_size} to {new_size} bytes");
    }
}

#[test]
fn bit_flip_is_detected_and_is_safe_under_a_repaired_checksum() {
    for Fixture { name, bytes } in read_fixtures_in_both_formats() {
        let body = HEADER_LENGTH..bytes.len() - CHECKSUM_LENGTH;
        for offset in body.step_by(bytes.len().div_ceil(BIT_FLIPS_PER_FILE) | 1) {
            let mut corrupted = bytes.clone();
            corrupted[offset] ^= 1 << (offset % 8);
            assert!(load_and_exercise(&corrupted).is_err(), "{name}, byte {offset}");
            let repaired = repair_container(&corrupted);
            let outcome = std::panic::catch_unwind(|| drop(load_and_exercise(&repaired)));
            assert!(outcome.is_ok(), "{name}, byte {offset}");
        }
    }
}

#[test]
fn serde_round_trips_and_rejects_what_from_bytes_rejects() {
    let is_match = |fixture: &Fixture| fixture.name == "BoostingRegressor-counts.dw";
    let fixture = read_fixtures().into_iter().find(is_match).unwrap();
    let model = BoostingRegressor::from_bytes(&fixture.bytes).unwrap();
    let bytes = model.to_bytes().unwrap();
    let copy: BoostingRegressor =
        postcard::from_bytes(&postcard::to_stdvec(&model).unwrap()).unwrap();
    assert_eq!(copy.to_bytes().unwrap(), bytes);

    for offset in HEADER_LENGTH..bytes.len() {
        let mut corrupted = bytes.clone();
        corrupted[offset] ^= 0x40;
        let corrupted = repair_container(&corrupted);
        let serialized = postcard::to_stdvec(&corrupted).unwrap();
        assert_eq!(
            postcard::from_bytes::<BoostingRegressor>(&serialized).is_ok(),
            BoostingRegressor::from_bytes(&corrupted).is_ok(),
            "byte {offset}"
        );
    }
}
