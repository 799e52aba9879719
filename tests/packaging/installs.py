"""Installs the package as users do, by each method in a clean environment outside the checkout.

The wheel, the sdist and the Git checkout each run `main_job.py`. Then the Python tests run on the
oldest dependencies that `pyproject.toml` allows; they need Python 3.10 to 3.12. The method `crate`
builds the Rust examples in a package that depends on the packaged crate.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
METHODS = ("wheel", "sdist", "git", "oldest", "crate")


def run_command(*command: object, cwd: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def build_distribution(method: str, directory: Path) -> Path:
    """Build the sdist for `method="sdist"`, or else the wheel, once, and return its path."""
    artifact = "sdist" if method == "sdist" else "wheel"
    if not (output_directory := directory / f"{artifact}-dist").exists():
        subcommand = ["build", "--release", "--locked"] if artifact == "wheel" else ["sdist"]
        maturin = Path(sys.executable).with_name("maturin")
        run_command(maturin, *subcommand, "--out", output_directory, cwd=ROOT)
    return next(output_directory.iterdir())


def list_oldest_versions() -> str:
    """Constraints that pin each `name>=version` of `pyproject.toml` to that version."""
    minimums = re.findall(r'"([\w-]+)(?:\[.*?\])?>=([\d.]+)', (ROOT / "pyproject.toml").read_text())
    return "".join(f"{name}=={version}\n" for name, version in minimums)


def check_crate(directory: Path) -> None:
    """Run a Rust example as a downstream package, with freshly resolved dependencies."""
    options = ["--locked", "--allow-dirty", "--no-verify", "--target-dir", directory]
    run_command("cargo", "package", *options, cwd=ROOT)
    shutil.unpack_archive(next((directory / "package").glob("*.crate")), directory, "gztar")
    crate, package = next(directory.glob("densewood-*")), directory / "downstream"
    run_command("cargo", "new", "--vcs=none", package, cwd=directory)
    run_command("cargo", "add", "--path", crate, cwd=package)
    run_command("cargo", "add", "csv", "rand_xoshiro@0.8", cwd=package)
    shutil.copytree(crate / "examples", package / "examples")
    run_command("cargo", "build", "--examples", cwd=package)
    run_command("cargo", "run", "--example", "train_and_predict", cwd=package)


def check_install(method: str, directory: Path) -> None:
    venv.create(directory / method)
    python = directory / method / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    install_arguments: list[object] = [
        f"git+{ROOT.as_uri()}" if method == "git" else build_distribution(method, directory)
    ]
    if method == "oldest":
        (directory / "oldest.txt").write_text(list_oldest_versions())
        test_arguments = [
            "--group",
            f"{ROOT / 'pyproject.toml'}:test",
            "--constraint",
            "oldest.txt",
        ]
        install_arguments = [f"{install_arguments[0]}[plot,dask,skpro]", *test_arguments]
    run_command(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--quiet",
        *install_arguments,
        cwd=directory,
    )
    run_command(python, ROOT / "tests" / "packaging" / "main_job.py", cwd=directory)
    if method == "oldest":
        tests = ROOT / "tests" / "python"
        rust_tests = tests / "integration" / "test_rust.py"
        run_command(python, "-m", "pytest", "-q", tests, "--ignore", rust_tests, cwd=directory)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    with tempfile.TemporaryDirectory() as temp_directory:
        for method in parser.parse_args().methods:
            if method == "crate":
                check_crate(Path(temp_directory))
            else:
                check_install(method, Path(temp_directory))
            print(f"{method}: passed", flush=True)
