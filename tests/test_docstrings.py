"""`help(...)` on any public name gives its arguments and an example that runs."""

import doctest
import inspect

import pytest

import modelspec as ms

INTERNAL = {"Fit.checked", "Fit.restored", "Model.analysed", "Model.fittable"}  # for the other classes of the interface


def public_calls():
    calls = {name: getattr(ms, name) for name in ms.__all__}
    for owner in (ms.Fit, ms.Model, ms.Report):
        methods = inspect.getmembers(owner, lambda member: inspect.isfunction(member) or inspect.ismethod(member))
        calls |= {f"{owner.__name__}.{name}": method for name, method in methods if not name.startswith("_")}
    return {name: call for name, call in calls.items() if name not in INTERNAL}


CALLS = public_calls()


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if name == "Model" or not inspect.isclass(call)])
def test_every_argument_is_described(name):
    arguments = set(inspect.signature(CALLS[name]).parameters) - {"self"}
    assert {argument for argument in arguments if f"\n    {argument}: " not in inspect.getdoc(CALLS[name])} == set()


@pytest.mark.parametrize("name", CALLS)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLS[name]), {"ms": ms}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
