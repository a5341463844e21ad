"""Runs the Python blocks of the README and of each page, in order, as one script."""

import re
from importlib import import_module
from pathlib import Path

import pytest
from sample_files import write_sample_files

import torch_geometric_hsal
from torch_geometric_hsal import Goodbooks, MovieLens

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```python\n(.*?)^```', re.DOTALL | re.MULTILINE)
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding='utf-8')
    for path in [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]
}


@pytest.mark.parametrize('name', [name for name in PAGES if BLOCK.search(PAGES[name])])
def test_code_runs(name, tmp_path, monkeypatch):
    write_sample_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    for dataset in (Goodbooks, MovieLens):  # A page that needs other files fails here.
        monkeypatch.setattr(dataset, 'url', tmp_path.as_uri())
    scope = {'__name__': '__main__'}
    for block in BLOCK.finditer(PAGES[name]):
        # Padded, so that a traceback has the page's line numbers.
        code = '\n' * PAGES[name].count('\n', 0, block.start(1)) + block[1]
        exec(compile(code, ROOT / name, 'exec'), scope)


def test_the_api_page_has_every_public_name():
    listed = re.findall(r'auto(?:class|function):: (\w+)$', PAGES['docs/api.md'], re.M)
    assert sorted(listed) == sorted(torch_geometric_hsal.__all__)


def test_the_api_page_has_what_each_folder_exports():
    listed = re.findall(r'\.\. auto\w+:: \S*?(\w+)$', PAGES['docs/api.md'], re.M)
    exported = {
        name
        for path in ROOT.glob('torch_geometric_hsal/[a-z]*/**/__init__.py')
        for module in ['.'.join(path.parent.relative_to(ROOT).parts)]
        for name in getattr(import_module(module), '__all__', ())
    }
    assert exported <= set(listed)


def test_the_tutorial_lists_every_example():
    listed = re.findall(r'\.\./examples/(\w+\.py)', PAGES['docs/tutorial.md'])
    assert set(listed) == {path.name for path in ROOT.glob('examples/*.py')}


@pytest.mark.parametrize('name', [*PAGES, 'benchmarks/README.md'])
def test_links_lead_to_files_and_headings(name):
    page = ROOT / name
    links = re.findall(r'\]\((?!http)([^)#]*)#?([^)]*)\)', page.read_text('utf-8'))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r'^#+ (.*)', target.read_text('utf-8'), re.M)
            slugs = [re.sub(r'[^\w -]', '', x).replace(' ', '-') for x in headings]
            assert anchor in map(str.lower, slugs), f'{file}#{anchor}'
