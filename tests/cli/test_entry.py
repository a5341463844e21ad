import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from torch_geometric_hsal.cli.entry import make_parser

HSAL = [sys.executable, '-X', 'importtime', '-m', 'torch_geometric_hsal.cli']
COMMANDS = 'inspect fit update recommend similar serve forget evaluate'


def start(arguments, **streams):
    """Runs `hsal` as a process. Gives its status, messages and imported modules."""
    command = [*HSAL, *arguments.split()]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, **streams)
    lines = done.stderr.splitlines()
    modules = {line.rpartition('|')[2].strip() for line in lines}
    assert 'argparse' in modules
    return done.returncode, [x for x in lines if not x.startswith('import')], modules


@pytest.mark.parametrize('job', ['', *COMMANDS.split()])
def test_the_examples_in_the_help_parse(hsal, job):
    examples = re.findall(r'^  hsal (.*)', hsal(f'{job} --help').out, re.MULTILINE)
    assert examples
    for words in map(shlex.split, examples):
        for word in words:
            if '.' in word:
                Path(word).touch()
        assert make_parser().parse_args(words).command == (job or words[0])


@pytest.mark.parametrize(
    ('job', 'flags'),
    [
        ('fit', '--out --max-time --cpu --time-format'),
        ('evaluate', '--split-at --report --set --negatives --time-format'),
    ],
)
def test_the_help_shows_the_common_flags_first(hsal, job, flags):
    shown = re.findall(r'^  (--[\w-]+)', hsal(f'{job} --help').out, re.MULTILINE)
    assert [flag for flag in shown if flag in flags.split()] == flags.split()


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [('fit --help', 0), ('fit --typo', 2), ('evaluate log.csv --horizon 3', 2)],
)
def test_help_and_wrong_flags_do_not_wait_for_torch(hsal, arguments, expected):
    Path('log.csv').touch()
    status, _, modules = start(arguments)
    assert status == expected and not modules & {'torch', 'lightning'}


@pytest.mark.parametrize(
    ('command', 'status', 'message'),
    [
        ('', 2, 'required: command'),
        ('inspect missing.csv', 2, "cannot read 'missing.csv': No such file"),
        ('inspect .', 1, 'is a folder'),
        ('inspect empty.csv', 1, 'empty.csv: is empty'),
        ('fit empty.csv', 2, 'required: --out'),
        ('fit empty.csv --out x --set lr', 2, 'NAME=VALUE'),
        ('fit empty.csv --out x --max-time 0', 2, 'no number of seconds'),
        ('fit empty.csv --out x --max-time nan', 2, 'no number of seconds'),
        ('forget empty.csv', 2, 'give --user, --before or --after'),
        ('recommend empty.csv', 2, '--user --history --all'),
        ('recommend empty.csv --all -k 0', 2, 'argument -k: must be'),
    ],
)
def test_errors_take_one_line(refuse, command, status, message):
    Path('empty.csv').touch()
    assert message in refuse(command, status)


def test_inspect_needs_no_torch_and_a_closed_pipe_ends_it_quietly(hsal):
    Path('log.csv').write_text('user,item\nann,1\n')
    reader, writer = os.pipe()
    os.close(reader)
    status, messages, modules = start('inspect log.csv', stdout=writer)
    os.close(writer)
    assert (status, messages) == (141, ['hsal: log.csv: 1 events in 1 rows'])
    assert 'torch' not in modules


@pytest.mark.parametrize('job', ['fit log.csv --out model', 'evaluate log.csv'])
def test_a_training_can_decline_the_card(job, hsal, monkeypatch):
    Path('log.csv').touch()
    visible = []
    monkeypatch.setenv('CUDA_VISIBLE_DEVICES', '0')
    monkeypatch.setattr(
        f'torch_geometric_hsal.cli.{job.split()[0]}.run',
        lambda _: visible.append(os.environ['CUDA_VISIBLE_DEVICES']),
    )
    hsal(job)
    hsal(f'{job} --cpu')
    assert visible == ['0', '-1']
