import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def pins(monkeypatch, capsys):
    def run(path):
        monkeypatch.setattr(sys, 'argv', ['floors.py', str(path)])
        runpy.run_path(str(ROOT / '.ci/floors.py'))
        return capsys.readouterr().out.split()

    return run


def project(folder, extra):
    path = folder / 'pyproject.toml'
    path.write_text(
        '[project]\nname = "own"\ndependencies = ["a-b>=2.5,<3"]\n'
        f'optional-dependencies = {{all = ["own[x]"], x = ["{extra}"]}}\n'
    )
    return path


def test_floors_become_pins(pins, tmp_path):
    path = project(tmp_path, "c[d]>=1.0.2; os_name == 'nt'")
    assert pins(path) == ['a-b==2.5', 'c==1.0.2']


def test_a_requirement_without_a_floor_is_refused(pins, tmp_path):
    with pytest.raises(SystemExit, match="'c<2' must begin with a floor"):
        pins(project(tmp_path, 'c<2'))


def test_each_of_our_requirements_has_one_floor(pins):
    names = [pin.partition('==')[0] for pin in set(pins(ROOT / 'pyproject.toml'))]
    assert 'torch' in names
    assert len(names) == len(set(names))
