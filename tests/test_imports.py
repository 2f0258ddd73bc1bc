import ast
import subprocess
import sys

import pytest

from deeprlib.paths import PACKAGE
from deeprlib.study.cache import LAYERS

ORDER = ("errors", "paths", *LAYERS, "commands", "cli")
ONLY_IN = {
    "tensorflow": "models",
    "keras": "models",
    "seaborn": "plots",
    "typer": "cli",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "relative imports would hide from this test"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", ORDER)
def test_imports_point_backwards(layer):
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        for package, *rest in imports(path):
            assert ONLY_IN.get(package, layer) == layer, f"{path.name} imports {package}"
            if package == "deeprlib":
                assert rest[0] in ORDER[: ORDER.index(layer) + 1], f"{path.name} imports {rest[0]}"


def test_every_module_is_in_a_layer():
    names = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith(("_", "."))}
    assert names == set(ORDER)


def test_checking_data_loads_no_model_library():
    code = "import sys, deeprlib.cli, deeprlib.commands.check; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tensorflow", "sklearn", "gensim", "matplotlib"} & set(loaded)
