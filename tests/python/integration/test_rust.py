"""The Rust examples, linked as separate crates, and the dependencies of a downstream package.

`tests/packaging/installs.py` also builds such a package with Cargo, which takes minutes.
"""

import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from support.estimators import (
    FOREST_REGRESSOR,
    assert_bitwise_equal,
    make_mixed_data,
)

ROOT = Path(__file__).parents[3]
DOWNSTREAM_DEPENDENCIES = {"densewood", "csv", "rand_xoshiro"}

pytestmark = pytest.mark.xdist_group("cargo")


def run_command(*command):
    process = subprocess.run(command, cwd=ROOT, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode()


@pytest.fixture(scope="module")
def run_example(tmp_path_factory):
    # Cargo would compile densewood again for a downstream package, so rustc links the libraries
    # that `cargo test` has built. It gets only those that such a package would declare.
    messages = run_command("cargo", "build", "--locked", "--examples", "--message-format=json")
    options = ["--edition=2024"]
    for message in map(json.loads, messages.splitlines()):
        for path in map(Path, message.get("filenames", [])):
            if path.suffix == ".rlib":
                options.append(f"-Ldependency={path.parent}")
                if (name := message["target"]["name"]) in DOWNSTREAM_DEPENDENCIES:
                    options.append(f"--extern={name}={path}")
    output_directory = tmp_path_factory.mktemp("downstream")

    def run_binary(name, *arguments):
        source = f"examples/{name}.rs"
        run_command("rustc", *dict.fromkeys(options), "--out-dir", output_directory, source)
        return run_command(output_directory / name, *arguments)

    return run_binary


def test_downstream_package_gets_the_tested_features_and_no_python(tmp_path):
    def list_features(manifest, edges):
        options = ["--offline", "--prefix=none", "--no-dedupe", "--format={p} {f}"]
        tree = run_command("cargo", "tree", "--manifest-path", manifest, "--edges", edges, *options)
        return {line.replace("default,", "") for line in tree.splitlines()[1:]}

    (tmp_path / "main.rs").touch()
    shutil.copy(ROOT / "Cargo.lock", tmp_path)
    (tmp_path / "Cargo.toml").write_text(
        'package = { name = "downstream", edition = "2024" }\n'
        'bin = [{ name = "downstream", path = "main.rs" }]\n'
        f"dependencies.densewood.path = '{ROOT}'\n"
    )
    downstream = list_features(tmp_path / "Cargo.toml", "normal")
    assert not any(line.startswith(("pyo3", "numpy")) for line in downstream)
    # A development dependency could enable a feature without which the crate does not compile.
    untested = downstream - list_features(ROOT / "Cargo.toml", "normal,dev")
    assert [line.split()[0] for line in untested] == ["densewood"]


def test_rust_example_trains_and_predicts_without_python(run_example):
    covered = re.search(r"hold (\d+) of 1000", run_example("train_and_predict"))
    assert 860 < int(covered[1]) < 940


def test_rust_example_estimates_the_average_effect(run_example):
    average = re.search(r"average effect (\S+)", run_example("treatment_effects"))
    assert 2.4 < float(average[1]) < 3.6


def test_rust_predictions_from_python_model_are_bitwise_identical(run_example, tmp_path):
    def convert_columns(X):
        towns = pl.col("town").replace({"a": 'São "Paulo", SP', "b": None})
        return X.with_columns(towns, pl.col("garden").cast(pl.Int8))

    (X, signal), X_test = make_mixed_data(), convert_columns(make_mixed_data(50, seed=5)[0])
    X_test[0, "town"] = "unseen"
    model = FOREST_REGRESSOR.fit(convert_columns(X), signal)
    model.save(tmp_path / "model.dw")
    X_test.select(X_test.columns[::-1]).write_csv(tmp_path / "rows.csv")

    output = run_example("load_and_predict", tmp_path / "model.dw", tmp_path / "rows.csv", "town")
    expected = model.predict_frame(X_test, quantiles=[0.1, 0.5, 0.9])
    assert_bitwise_equal(pl.read_csv(io.StringIO(output)).to_numpy(), expected.to_numpy())
