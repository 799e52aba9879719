"""Each module of the package imports only from its own subpackage and from earlier layers."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import densewood

PACKAGE_DIRECTORY = Path(densewood.__file__).parent
#: The top-level modules, from the lowest layer to the highest.
LAYERS = [
    ["_core", "_legacy", "_pickling"],
    ["_runtime", "_outcome_types"],
    ["_input"],
    ["_censoring", "_distributions", "_explanation", "losses"],
    ["_persist"],
    ["_estimators"],
    ["_scorer", "_wrappers", "_distribution_expr"],
    ["metrics", "_expr"],
    ["plot", "dask", "skpro"],
    ["__init__"],
]
LAYER_INDEX = {module: index for index, layer in enumerate(LAYERS) for module in layer}
SOURCE_PATHS = sorted(
    path.relative_to(PACKAGE_DIRECTORY).as_posix() for path in PACKAGE_DIRECTORY.rglob("*.py")
)


def get_top_level_module(source_path):
    return source_path.partition("/")[0].removesuffix(".py")


def iter_imported_names(node, package):
    """The qualified names that are imported under `node`, in a module of `package`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{alias.name}" for alias in node.names)
    # The `plot` methods delegate to `densewood.plot`, which they import on their first call.
    is_plot_method = isinstance(node, ast.FunctionDef) and node.name == "plot"
    for child in ast.iter_child_nodes(node):
        for name in iter_imported_names(child, package):
            if not (is_plot_method and name == "densewood.plot"):
                yield name


def find_layer_violations(source, source_path):
    """The names that `source` imports from another module in its own layer or a higher one."""
    importer, violations = get_top_level_module(source_path), []
    package = ".".join(["densewood", *source_path.split("/")[:-1]])
    for name in iter_imported_names(ast.parse(source), package):
        root, *parts = name.split(".")
        imported = parts[0] if parts and parts[0] in LAYER_INDEX else "__init__"
        is_allowed = imported == importer or LAYER_INDEX[imported] < LAYER_INDEX[importer]
        if root == "densewood" and not is_allowed:
            violations.append(name)
    return violations


def test_every_module_has_a_layer():
    assert {*map(get_top_level_module, SOURCE_PATHS), "_core"} == set(LAYER_INDEX)


@pytest.mark.parametrize("source_path", SOURCE_PATHS)
def test_module_imports_only_from_lower_layers(source_path):
    source = (PACKAGE_DIRECTORY / source_path).read_text("utf-8")
    assert find_layer_violations(source, source_path) == []


@pytest.mark.parametrize(
    "source",
    [
        "import densewood",
        "import densewood.metrics",
        "from densewood import Distribution",
        "from densewood._estimators.base import Estimator",
        "from .. import losses",
        "def draw():\n    from densewood import plot",
    ],
)
def test_import_from_higher_layer_is_a_violation(source):
    assert len(find_layer_violations(source, "_input/table.py")) == 1
