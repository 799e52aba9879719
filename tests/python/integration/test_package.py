"""Imports are lazy, optional dependencies are optional, and public names are documented."""

import subprocess
import sys

import densewood as dw

WITHOUT_EXTRAS = """
import sys

class ImportBlocker:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in ("pandas", "pyarrow", "matplotlib", "dask"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, ImportBlocker())
import densewood as dw
assert not {"numpy", "polars", "sklearn"} & set(sys.modules)

import polars as pl
frame = pl.DataFrame({"x": range(40), "town": ["a", "b"] * 20})
model = dw.PartitionForestRegressor(n_estimators=2).fit(frame, frame["x"] / 7)
assert len(frame.select(dw.expr(model).mean())) == len(model.predict_frame(frame)) == 40
try:
    dw.plot.density(model.predict_distribution(frame))
except ImportError as error:
    print(error)
"""


def test_pandas_arrow_and_matplotlib_are_optional():
    process = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "plots need matplotlib" in process.stdout


def test_every_public_name_loads_and_has_docstring():
    for name in set(dir(dw)) - {"__version__"}:
        assert getattr(dw, name).__doc__, name
