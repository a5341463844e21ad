"""Programs and command lines that were written for the release keep working."""

import json
from importlib import import_module

import pytest
from released_names import RECORD, arguments, command_line, fields, parse

from torch_geometric_hsal import __version__
from torch_geometric_hsal.cli import main

RELEASED = json.loads(RECORD.read_text())


def split(listed):
    """The positional names, the default of each name ('' for none), and the stars."""
    positional, defaults, stars = [], {}, set()
    by_keyword = False
    for name, _, default in (argument.partition('=') for argument in listed):
        if name[0] == '*':
            by_keyword = True
            stars |= {name.count('*')} if name != '*' else set()
        else:
            defaults[name] = default
            positional += [] if by_keyword else [name]
    return positional, defaults, stars


def refusals(old, new):
    """Why a call with the `old` arguments might fail, or differ, with the `new`."""
    (old_order, old_defaults, old_stars), (order, defaults, stars) = map(
        split, (old, new)
    )
    found = [f'no {"*" * count} argument' for count in old_stars - stars]
    kept = order if 1 in old_stars else order[: len(old_order)]
    if kept != old_order:
        found.append(f'the order was {old_order}')
    for name, default in old_defaults.items():
        if name not in defaults:
            found.append(f'{name} is gone')
        elif default and defaults[name] != default:
            found.append(f'{name} defaulted to {default}')
    required = {name for name, default in defaults.items() if not default}
    return found + [f'{name} is required' for name in required - old_defaults.keys()]


def breaks(thing, was):
    """What `thing` no longer offers of its record."""
    found = [f'no key {key}' for key in was.get('keys', []) if key not in thing]
    if 'call' in was:
        found += refusals(was['call'], arguments(thing))
    for name, old in was.get('methods', {}).items():
        if callable(getattr(thing, name, None)):
            new = arguments(getattr(thing, name))
            found += [f'{name}: {why}' for why in refusals(old, new)]
        else:
            found.append(f'no method {name}')
    for name in was.get('attributes', []):
        if not (hasattr(thing, name) or name in fields(thing)):
            found.append(f'no attribute {name}')
    order = was.get('tuple', [])
    if list(getattr(thing, '_fields', []))[: len(order)] != order:
        found.append(f'it was a tuple of {order}')
    for base in was.get('bases', []):
        if base not in [cls.__name__ for cls in thing.__mro__]:
            found.append(f'it was a {base}')
    return found


@pytest.mark.parametrize('path', RELEASED['exports'])
def test_every_name_accepts_what_it_did(path):
    module, names = import_module(path), RELEASED['exports'][path]
    assert set(names) - set(module.__all__) == set()
    found = [
        f'{name}: {why}'
        for name in names
        for why in breaks(getattr(module, name), RELEASED['names'][name])
    ]
    assert found == []


@pytest.mark.parametrize('job', RELEASED['flags'])
def test_every_flag_parses_as_it_did(job):
    uses = RELEASED['flags'][job]
    for flags, changes in uses.items():
        expected, (_, values) = uses[''] | changes, parse(command_line(job, flags))
        assert {name: values.get(name) for name in expected} == expected, flags


@pytest.mark.parametrize('flag', ['--version', '--help', '-h'])
def test_flags_that_only_print(flag, capsys):
    with pytest.raises(SystemExit, match=r'^0$'):
        main([flag])
    expected = __version__ if flag == '--version' else 'usage: hsal'
    assert capsys.readouterr().out.startswith(expected)


@pytest.mark.parametrize(
    ('new', 'is_compatible'),
    [
        (lambda a, b=1, *, c=2, **rest: None, True),
        (lambda a, b=1, d=0, *, e=0, c=2, **rest: None, True),
        (lambda a=0, b=1, c=2, **others: None, True),
        (lambda x, b=1, *, c=2, **rest: None, False),
        (lambda a, d=0, b=1, *, c=2, **rest: None, False),
        (lambda a, *, b=1, c=2, **rest: None, False),
        (lambda a, b, *, c=2, **rest: None, False),
        (lambda a, b=1, *, c=3, **rest: None, False),
        (lambda a, b=1, **rest: None, False),
        (lambda a, b=1, *, c=2, d, **rest: None, False),
        (lambda a, b=1, *, c=2: None, False),
    ],
)
def test_only_additions_pass(new, is_compatible):
    old = arguments(lambda a, b=1, *, c=2, **rest: None)
    assert (refusals(old, arguments(new)) == []) == is_compatible
