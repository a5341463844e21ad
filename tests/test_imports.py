import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from shop import trained

import torch_geometric_hsal

PACKAGE = Path(torch_geometric_hsal.__file__).parent
FOLDERS = [
    *('_compat', '_jit', '_threads', '_dates', '_atomic', '_bounds', '_mapped'),
    '_options',
    *('ops', 'events', 'data', 'titles', 'io', 'datasets', 'candidates', 'sampler'),
    *('transforms', 'loader', 'nn', 'evaluation', 'recommender', 'server', 'cli'),
]
FIT = """
from torch_geometric_hsal import Recommender, SyntheticSeries
log = SyntheticSeries(num_users=30, num_items=40)
Recommender(max_epochs=1, progress=False).fit(log.events, log.items).recommend([0])
"""


def run(code):
    return subprocess.check_output([sys.executable, '-c', code], text=True).split()


def imported_by(path):
    """The package's modules that a file imports from, without the package's name."""
    package = '.'.join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding='utf-8'))):
        if isinstance(node, ast.ImportFrom):
            name = '.' * node.level + (node.module or '')
            root, _, rest = importlib.util.resolve_name(name, package).partition('.')
            if root == PACKAGE.name and rest:
                yield rest


def test_every_public_name_is_there():
    names = torch_geometric_hsal.__all__
    assert [getattr(torch_geometric_hsal, name).__name__ for name in names] == names
    with pytest.raises(AttributeError, match='HSALCnv'):
        torch_geometric_hsal.HSALCnv  # noqa: B018


def test_a_folder_imports_only_from_those_before_it():
    for path in PACKAGE.glob('*/**/*.py'):
        folder = path.relative_to(PACKAGE).parts[0]
        for module in imported_by(path):
            used = module.partition('.')[0]
            assert FOLDERS.index(used) <= FOLDERS.index(folder), (path, module)
            if folder == 'nn':
                assert used in ('nn', 'ops', '_compat') or module == 'events.schema', (
                    path,
                    module,
                )


def test_reading_files_does_not_load_torch():
    loaded = run(
        'import sys; from torch_geometric_hsal.io import *; print(*sys.modules)'
    )
    assert 'pandas' in loaded
    assert 'torch' not in loaded


def test_no_module_asks_for_installed_metadata():
    sources = {path: path.read_text('utf-8') for path in PACKAGE.rglob('*.py')}
    assert [path for path in sources if 'importlib.metadata' in sources[path]] == []


def test_layers_and_samplers_need_no_readers_libraries_and_no_metadata():
    code = """
import sys
from importlib.metadata import MetadataPathFinder

find = MetadataPathFinder.find_distributions
MetadataPathFinder.find_distributions = lambda context: (
    [] if 'hsal' in (context.name or '') else find(context)
)
sys.modules.update(dict.fromkeys(['chardet', 'clevercsv', 'openpyxl', 'pyarrow']))
sys.modules['regex'] = None
from torch_geometric_hsal import HSALGNN, ContinuationHead, HSALConv, __version__
print('pydantic' in sys.modules)
from torch_geometric_hsal import CandidateSampler, SequelSampler, TimelineSampler
from torch_geometric_hsal import NextItemLoader, ToSequelGraph, build_graph, evaluate
print('torch_geometric_hsal.io' in sys.modules, __version__)
del sys.modules['regex']  # Lightning imports it wherever it is installed.
from torch_geometric_hsal import Recommender, SyntheticSeries
"""
    assert run(code) == ['False', 'False', torch_geometric_hsal.__version__]


@pytest.mark.slow
def test_importing_runs_no_kernel_and_only_training_loads_lightning(tmp_path):
    trained().save(tmp_path / 'm')
    user, item, time = trained().events.iloc[-1][['user', 'item', 'time']]
    (tmp_path / 'new.csv').write_text(f'user,item,time\nnew,{item},{time + 1}\n')
    commands = [
        f'recommend m --user {user} --out lists.csv',
        f'similar m --item {item} --out lists.csv',
        f'forget m --user {user}',
        'update m new.csv',
    ]
    code = f"""
import gc, os, sys
from numba.core.dispatcher import Dispatcher
from torch_geometric_hsal import *
kernels = [x for x in gc.get_objects() if issubclass(type(x), Dispatcher)]
print(bool(kernels), any(x.signatures for x in kernels))
from torch_geometric_hsal.cli import main
os.chdir({str(tmp_path)!r})
print({{main(command.split()) for command in {commands}}})
print(*{{'lightning', 'torchmetrics', 'sklearn', 'fastapi'}} & {{*sys.modules}})
"""
    assert run(code) == ['True', 'False', '{0}']


@pytest.mark.slow
def test_a_second_process_compiles_nothing():
    exec(FIT)
    code = f"""
from numba.core.event import install_recorder
with install_recorder('numba:compile') as recorder:
    exec({FIT!r})
print(*{{event.data['dispatcher'].__name__ for _, event in recorder.buffer}})
"""
    assert run(code) == []
