"""The names that other libraries don't promise to keep. A failure here says which file must follow a new release."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name

import pytest
from scipy.linalg import cython_lapack

from modelspec.engine import chains
from modelspec.engine.tape import scipy_internals

ROOT = Path(__file__).parents[1]
PRIVATE_NAMES = {
    "native/intrinsics.py": [
        "numba.core.caching:FunctionCache.flush",
        "numba.core.cgutils:alloca_once_value",
        "numba.core.cgutils:unpack_tuple",
        "llvmlite.ir:FunctionType.as_pointer",
    ],
    "engine/tape/scipy_internals.py": [
        "scipy.special.cython_special:__pyx_capi__",
        "scipy.linalg.cython_blas:__pyx_capi__",
        "scipy.linalg.cython_lapack:__pyx_capi__",
    ],
    "engine/terms.py": ["pymc.logprob.abstract:_logprob"],
    "engine/tape/tensor_ops.py": ["pytensor.tensor.subtensor:unflatten_index_variables"],
    "evaluate/scoring/results.py": ["arviz_stats.utils:ELPDDataLOO", "arviz_stats.utils:ELPDDataLOOKFold"],
}
NUTPIE_NAMES = [
    "ExpandFunc", "LogpFunc", "ProgressType.none", "PyMcModel", "PyNutsSettings.Diag", "PySampler.from_pymc",
    "PySampler.take_results", "PyStorage.arrow", "PyVariable.new_variables",
]  # fmt: skip


def declared():
    """Each dependency's bounds, by its name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return dict(re.match(r"([\w-]+)(.*)", line).groups() for line in project["dependencies"])


@pytest.mark.parametrize(("file", "name"), [(file, name) for file, names in PRIVATE_NAMES.items() for name in names])
def test_a_private_name_is_where_it_was(file, name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"{name} has moved: mend modelspec/{file}.")
    assert "<" in declared()[re.match(r"\w+", name)[0].replace("_", "-")]


@pytest.mark.parametrize("name", NUTPIE_NAMES)
def test_nutpie_has_what_the_chains_call(name):
    assert callable(attrgetter(name)(chains._lib)), "Mend modelspec/engine/chains.py."


def test_nutpie_still_imports_after_its_sampler_has_been_loaded_alone():
    code = "import sys, modelspec.engine.chains; assert 'arviz' not in sys.modules; import nutpie; nutpie.sample"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_every_imported_library_is_declared():
    imported = set()
    for path in (ROOT / "modelspec").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    owners = packages_distributions()
    libraries = imported - sys.stdlib_module_names - {"modelspec"}
    assert {owners[module][0].lower().replace("_", "-") for module in libraries} - declared().keys() == set()


def test_a_blas_with_wide_integers_is_refused(monkeypatch):
    address = scipy_internals.routine_address.__wrapped__
    assert address("lapack", "dpotrf") != 0
    monkeypatch.setitem(
        cython_lapack.__pyx_capi__, "dpotrf", "void (char *, int64_t *, double *, int64_t *, int64_t *)"
    )
    with pytest.raises(RuntimeError, match="64-bit integers"):
        address("lapack", "dpotrf")
