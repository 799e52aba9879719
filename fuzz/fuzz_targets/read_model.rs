//! No input may make loading a model, or predicting with it, panic, hang or exhaust memory.
//! The version in the input's header selects the reader; `write_seeds` provides seeds for each.

#![no_main]

#[path = "../../tests/exercise/mod.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = exercise::load_and_exercise(bytes);
    let _ = exercise::load_and_exercise(&exercise::repair_container(bytes));
});
