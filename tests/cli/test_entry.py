import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from torch_geometric_hsal.cli.entry import make_parser

HSAL = [sys.executable, '-X', 'importtime', '-m', 'torch_geometric_hsal.cli']


@pytest.mark.parametrize(
    'job',
    [
        '',
        'inspect',
        'fit',
        'update',
        'recommend',
        'similar',
        'serve',
        'forget',
        'evaluate',
    ],
)
def test_the_examples_in_the_help_parse(hsal, job):
    examples = re.findall(r'^  hsal (.*)', hsal(f'{job} --help').out, re.MULTILINE)
    assert examples
    for words in map(shlex.split, examples):
        for word in words:
            if '.' in word:
                Path(word).touch()
        assert make_parser().parse_args(words).command == (job or words[0])


@pytest.mark.parametrize('arguments', ['fit --help', 'inspect log.csv'])
def test_starts_without_torch(hsal, arguments):
    Path('log.csv').write_text('user,item\nann,1\n')
    done = subprocess.run([*HSAL, *arguments.split()], capture_output=True, text=True)
    modules = {line.rpartition('|')[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert 'argparse' in modules and 'torch' not in modules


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
        ('recommend empty.csv --all -k 0', 2, 'from 1 up'),
    ],
)
def test_errors_take_one_line(refuse, command, status, message):
    Path('empty.csv').touch()
    assert message in refuse(command, status)


def test_a_closed_pipe_ends_quietly(hsal):
    Path('log.csv').write_text('user,item\nann,1\n')
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, *HSAL[3:], 'inspect', 'log.csv']
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (
        141,
        'hsal: log.csv: 1 events in 1 rows\n',
    )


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
