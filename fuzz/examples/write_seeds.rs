//! Writes each model in `tests/saved` to `fuzz/corpus`: as it is stored, and in the current format.

#[path = "../../tests/fixtures/mod.rs"]
mod fixtures;

use std::fs;
use std::path::Path;

use densewood::persist::Envelope;

fn main() -> densewood::Result<()> {
    let fuzz_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus_directory = fuzz_directory.join("corpus");
    fs::create_dir_all(&corpus_directory)?;
    for fixture in fixtures::read_fixtures(&fuzz_directory.join("../tests/saved")) {
        for bytes in [fixtures::resave_model(&fixture.bytes)?, fixture.bytes] {
            let version = Envelope::open(&bytes)?.version;
            fs::write(corpus_directory.join(format!("v{version}-{}", fixture.name)), bytes)?;
        }
    }
    Ok(())
}
