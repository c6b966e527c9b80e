import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt

from skpi.metrics import picp

ROOT = Path(__file__).parents[1]


def test_the_readme_code_runs():
    names = {}
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
    )
    for block in blocks:
        exec(block, names)
        assert 0.84 < picp(names["y"][2000:], names["interval"]) < 0.96
    plt.close("all")
    assert len(blocks) == 2


def test_the_first_command_prints_coverage_and_saves_a_plot(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "plot_quickstart.py"))
    plt.close("all")
    assert 82 < float(re.search(r"([\d.]+)%\n", capsys.readouterr().out)[1]) < 97
    assert (tmp_path / "intervals.png").stat().st_size > 0
