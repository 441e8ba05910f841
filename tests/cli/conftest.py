"""A folder with a few models and tables, and a way to run commands in it."""

import shlex
from types import SimpleNamespace

import pytest

from modelspec.cli import main

FILES = {
    "globe.model": "W ~ Binomial(W + L, p)\np ~ Beta(1, 1)\n",
    "counts.model": "y ~ Poisson(rate[g])\nrate[g] ~ Gamma(4, 1)\n",
    "pooled.model": "y ~ Poisson(rate)\nrate ~ Gamma(4, 1)\n",
    "counts.csv": "y,g,n\n" + "1,oak,2\n2,oak,1\n9,=1+1,1\n8,=1+1,3\n4,-ash,1\n3,-ash,1\n" * 4,
    "broken.model": "y ~ Normal(0,, 1)\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
