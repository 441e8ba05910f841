"""Imports that are put off."""

import sys
from pathlib import Path

from modelspec.engine.deferral import deferred


def test_a_deferred_module_loads_on_first_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("slow_to_import.py").write_text("from pathlib import Path\nPath('loaded').touch()\nanswer = 3")
    monkeypatch.syspath_prepend(tmp_path)
    with deferred("slow_to_import"):
        import slow_to_import

    assert "slow_to_import" not in sys.modules
    assert not Path("loaded").exists()
    assert slow_to_import.answer == 3
