import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHOWS = {
    "height_weight": [
        "% of the simulated heights are negative",
        "alpha  166.5",
        "P(height > 185) = ",
        'alpha["F"]: mean',
    ],
    "globe": ["p: mean 0.54", "quadratic approximation"],
    "proportions": ["0.5047 to 0.5909", "odds 2.644", "0.1537 to 0.5543", "after 10: P(white == 1) = 0.9167"],
    "shootings": ["1.388 to 2.336", "1.410 to 2.386", "P(shootings >= 7) = 0.003412"],
    "eggs": ["mean 6.0, variance 6.0"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SHOWS)
def test_the_script_runs_and_shows_its_answers(name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == set(re.findall(r"\w+\.png", printed))
    assert [text for text in SHOWS[name] if text not in printed] == []
