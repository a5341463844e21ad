import json
import subprocess
import sys

import gpu_check
import psutil
import pytest
from gpu_check import Outcome, Step, as_markdown, plan, run

WITH_A_WORKER = """
import os, time
print(os.fork() or '', end='')
time.sleep(600)
"""


def test_a_step_is_stopped_with_its_workers_and_the_others_are_kept():
    codes = [WITH_A_WORKER, 'print("1 passed")', 'exit(1)', 'print("3 skipped")']
    outcomes = run([Step('step', ['-Sc', code], {}) for code in codes], seconds=2)
    assert [x.status.split()[0] for x in outcomes] == [
        'stopped',
        'passed',
        'failed',
        'failed',
    ]
    worker = int(outcomes[0].output)
    alive = [x for x in psutil.process_iter() if x.pid == worker]
    _, alive = psutil.wait_procs(alive, timeout=1)
    assert all(x.status() == psutil.STATUS_ZOMBIE for x in alive)


@pytest.mark.parametrize(
    ('judge', 'expected'),
    [(True, ['yes', 'no', 'no', 'yes']), (False, ['not judged'] * 4)],
)
def test_figures_stand_beside_their_goals(judge, expected):
    epoch = {'events': 10, 'seconds': 30.0, 'method': 'the second epoch'}
    rows = [
        {'preset': 'paper', 'seconds': [6.0, 1.0], 'bytes': [4e6, 1e6]},
        {'preset': 'timeline', **epoch},
        {'preset': 'paper', **epoch},
    ]
    output = '\n'.join(['a warning', *map(json.dumps, rows)])
    outcomes = [Outcome('a', 'passed', output), Outcome('b', 'failed', 'the cause')]
    text = as_markdown('', outcomes, judge)
    table = [
        line.split(' | ') for line in text.splitlines() if line.startswith('| a: ')
    ]
    assert [row[-1].rstrip(' |') for row in table] == expected
    assert table[0][1].startswith('6.00: 6,000.00 ms plain')
    assert 'the cause' in text


@pytest.mark.parametrize('rehearse', [False, True])
def test_the_plan_fits_its_time_and_names_what_exists(rehearse):
    deadlines, stages = zip(*plan(rehearse))
    assert list(deadlines) == sorted(deadlines)
    assert deadlines[-1] < 8 * 60 - 15
    for step in (step for steps in stages for step in steps):
        (target,) = (x for x in step.arguments if '.py' in x)
        path, _, test = target.partition('[')[0].partition('::')
        assert test in (gpu_check.ROOT / path).read_text(encoding='utf-8')


def test_all_that_is_missing_is_named():
    command = [sys.executable, '-SE', gpu_check.__file__, '--rehearse']
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert f'lacks {", ".join(gpu_check.NEEDED)}:' in done.stderr


def test_a_step_finds_the_checkout_that_is_not_installed(monkeypatch):
    monkeypatch.delenv('PYTHONPATH', raising=False)
    code = 'import torch_geometric_hsal as x; print(x.__path__[0])'
    (outcome,) = run([Step('step', ['-SPc', code], {})], seconds=60)
    assert outcome.output.strip() == str(gpu_check.ROOT / 'torch_geometric_hsal')
