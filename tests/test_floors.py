import re
import runpy
import sys
import tomllib
from importlib import metadata
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
#: From the metadata of PyPI's wheels. A CPU build of torch names no Triton.
TRITON_OF_TORCH = {'2.13.0': '3.7.1'}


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


def test_the_extras_allow_the_triton_that_the_pinned_torch_needs():
    makefile = (ROOT / 'Makefile').read_text('utf-8')
    pinned = dict(re.findall(r'^[A-Z]+ := (\w+)==(\S+)$', makefile, re.MULTILINE))
    assert pinned['triton'] == TRITON_OF_TORCH[pinned['torch']]

    own = tomllib.loads((ROOT / 'pyproject.toml').read_text('utf-8'))['project']
    lines = [*own['dependencies'], *chain(*own['optional-dependencies'].values())]
    if metadata.version('torch') == pinned['torch']:
        lines += metadata.requires('torch')
    requirements = [x for x in map(Requirement, lines) if x.name in pinned]
    assert {x.name for x in requirements} == {'torch', 'triton'}
    assert [x for x in requirements if pinned[x.name] not in x.specifier] == []
