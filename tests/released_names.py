"""Describes the package's names and flags. Run it to write `released_names.json`.

That was done with the package as released, at commit a8346f4. Do it again only for a
later release, and only while `test_released_names.py` passes.
"""

import dataclasses
import inspect
import json
import pkgutil
import shlex
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from torch_geometric_hsal.cli import main

PACKAGE = 'torch_geometric_hsal'
RECORD = Path(__file__).with_suffix('.json')

#: What each job needs at least. Every file is `.`, which exists wherever this runs.
JOBS = {
    'inspect': 'inspect .',
    'fit': 'fit . --out m',
    'update': 'update . .',
    'recommend': 'recommend . --all',
    'evaluate': 'evaluate .',
}
#: Values for the flags that do not take any text, by their metavar.
VALUES = {
    'FILE': ['.'],
    'MODEL': ['.'],
    'N': ['3'],
    None: ['3'],
    'SECONDS': ['1.5'],
    'DATE': ['2024-06-01', "'2024-06-01 18:30'", '2024-06-01T18:30+02:00', '171720000'],
    'NAME=VALUE': ['max-epochs=3', 'head=false', 'window=None', 'fusion=mean'],
}
STARS = {inspect.Parameter.VAR_POSITIONAL: '*', inspect.Parameter.VAR_KEYWORD: '**'}


def arguments(function):
    """Each argument as `name` or `name=default`, with `*` before those by keyword."""
    found = []
    for x in inspect.signature(function).parameters.values():
        if x.kind is x.KEYWORD_ONLY and not any(y[0] == '*' for y in found):
            found.append('*')
        default = '' if x.default is x.empty else f'={show(x.default)}'
        found.append(STARS.get(x.kind, '') + x.name + default)
    return found


def show(value):
    """A text that is the same in every process."""
    if isinstance(value, Path):
        return repr(str(value))
    return value.__name__ if inspect.isfunction(value) else repr(value)


def fields(cls):
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(getattr(cls, '_fields', []))


def describe(thing):
    """A function's arguments, a dict's keys, or a class's members under their names."""
    if isinstance(thing, dict):
        return {'keys': list(thing)}
    if not (inspect.isclass(thing) or inspect.isfunction(thing)):
        return {}
    about = {'call': arguments(thing)}
    if inspect.isclass(thing):
        own = [cls for cls in thing.__mro__ if cls.__module__.startswith(PACKAGE)]
        names = {name for cls in own for name in vars(cls)} | set(fields(thing))
        special = {'__call__', '__contains__', '__getitem__', '__iter__', '__len__'}
        names = sorted(x for x in names if x[0] != '_' or x in special)
        members = {name: getattr(thing, name, None) for name in names}
        routines = {name: x for name, x in members.items() if inspect.isroutine(x)}
        methods = {
            name: arguments(x)
            for name, x in routines.items()
            if ':meta private:' not in (x.__doc__ or '')
        }
        about |= {
            'methods': methods,
            'attributes': [name for name in names if name not in routines],
            'tuple': list(getattr(thing, '_fields', [])),
            'bases': [cls.__name__ for cls in thing.__mro__[:-1] if cls not in own][:1],
        }
    return {key: value for key, value in about.items() if value or key == 'call'}


class _Parsed(BaseException):
    """Stops the command once it has parsed its arguments."""


def parse(command):
    """The parser of `hsal`, and the values that it makes of a command line."""
    parse_args = ArgumentParser.parse_args

    def stop(parser, *args, **kwargs):
        raise _Parsed(parser, parse_args(parser, *args, **kwargs))

    try:
        with patch.object(ArgumentParser, 'parse_args', stop):
            main(shlex.split(command))
    except _Parsed as parsed:
        parser, values = parsed.args
        return parser, {name: show(value) for name, value in vars(values).items()}
    raise AssertionError(f'hsal {command} was not parsed')


def command_line(job, flags):
    """`recommend` takes only one of the flags that say for whom."""
    has_whom = flags.startswith(('--user ', '--history '))
    return f'{JOBS[job].removesuffix(" --all" * has_whom)} {flags}'


def _uses(action):
    for flag in action.option_strings:
        if action.nargs == 0:
            yield flag
        elif action.nargs == '+':
            yield f'{flag} a 007 {flag} c'
        elif action.metavar in ('COLUMN=VALUE', 'COLUMN=N'):
            yield f'{flag} a=1 {flag} b=2'
        else:
            values = action.choices or VALUES.get(action.metavar, ['x'])
            more = ['90%'] * (flag == '--split-at') + ["''"] * (flag == '--user')
            yield from (f'{flag} {value}' for value in [*values, *more])


def _record_flags():
    """For each job its defaults under '', and what each use of a flag changes."""
    for job, command in JOBS.items():
        parser, defaults = parse(command)
        jobs = parser._subparsers._group_actions[0].choices
        assert list(jobs) == list(JOBS)
        yield job, {'': defaults}
        for action in jobs[job]._actions[1:]:  # The first is --help.
            for flags in _uses(action):
                values = parse(command_line(job, flags))[1]
                yield job, {flags: dict(sorted(values.items() - defaults.items()))}


def _record():
    root = import_module(PACKAGE)
    found = pkgutil.walk_packages(root.__path__, f'{PACKAGE}.')
    modules = [root, *(import_module(x.name) for x in found if x.ispkg)]
    exports = {module.__name__: list(module.__all__) for module in modules}
    names = {}
    for module in modules:
        for name in module.__all__:
            about = describe(getattr(module, name))
            assert names.setdefault(name, about) == about
    flags = {job: {} for job in JOBS}
    for job, use in _record_flags():
        flags[job] |= use
    return {'exports': exports, 'names': names, 'flags': flags}


if __name__ == '__main__':
    parts = [
        f'"{part}": {{\n'
        + ',\n'.join(f'"{key}": {json.dumps(x)}' for key, x in entries.items())
        + '\n}'
        for part, entries in _record().items()
    ]
    RECORD.write_text('{\n' + ',\n'.join(parts) + '\n}\n')
