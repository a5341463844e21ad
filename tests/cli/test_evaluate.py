import json
from pathlib import Path

import pandas as pd
import pytest

from torch_geometric_hsal import (
    build_graph,
    evaluate,
    leave_one_out,
    read_events,
    read_items,
    time_split,
)

pytestmark = pytest.mark.usefixtures('in_library')

QUICK = '--set max_epochs=1 --set batch_size=1024'
EVALUATE = f'evaluate loans.csv --items books.csv {QUICK}'
MODELS = {'hsal', 'hsal_served', 'popularity', 'markov', 'rules', 'pctm', 'pctm_words'}


def graph():
    return build_graph(read_events('loans.csv'), read_items('books.csv'))


def as_json(result):
    return json.loads(result.out, parse_constant=pytest.fail)


def test_json(hsal):
    report = as_json(hsal(f'{EVALUATE} --preset paper --max-time 60 --seed 1 --json'))
    assert list(report) == ['results', 'training']
    assert list(report['training']) == ['seconds', 'epochs', 'targets_per_second']
    assert set(report['results']) == MODELS
    names = ('hr', 'ndcg', 'mrr', 'coverage', 'commonest')
    metrics = {f'{name}@{k}' for name in names for k in (5, 10, 20)}
    for slices in report['results'].values():
        assert list(slices) == [
            'all',
            'continuation',
            'rare_continuation',
            'other',
            'new',
        ]
        assert all(set(row) == {'count', 'mrr', *metrics} for row in slices.values())
    expected = evaluate({}, leave_one_out(graph()[0]))
    assert report['results']['rules'] == expected['rules']


def test_novelty_varies_the_served_lists_alone(hsal):
    usual, novel = (as_json(hsal(f'{EVALUATE} --json --novelty {x}')) for x in (0, 1))
    assert novel['novelty'] == 1
    assert novel['results']['hsal'] == usual['results']['hsal']
    before, after = (x['results']['hsal_served']['all'] for x in (usual, novel))
    variety = [f'{name}@{k}' for name in ('commonest', 'coverage') for k in (5, 10, 20)]
    assert [after[x] for x in variety] != [before[x] for x in variety]


def test_the_table_labels_sampling_and_has_the_variety_of_whole_lists(hsal):
    title, *lines = hsal(f'{EVALUATE} --negatives 20').out.splitlines()
    assert '20 SAMPLED negatives' in title
    header, *rows = map(str.split, lines)
    expected = evaluate({}, leave_one_out(graph()[0]))['rules']['all']
    (row,) = (row for row in rows if row[0] == 'rules')
    assert header[-2:] == ['coverage', 'commonest']
    assert row[-2:] == [format(expected[f'{name}@10'], '.1%') for name in header[-2:]]


def test_sampled_negatives_are_labelled(hsal):
    report = as_json(hsal(f'{EVALUATE} --negatives 20 --split-at 80% --json'))
    assert report['sampled_negatives'] == 20
    expected = evaluate({}, time_split(graph()[0], test_ratio=0.2), num_negatives=20)
    assert report['results']['rules'] == expected['rules']


def test_lists_that_know_the_future_win(hsal):
    events = read_events('loans.csv')
    later = events[events['time'] >= pd.Timestamp('2022-10-01').timestamp()]
    later[['user', 'item']].to_csv('current.csv', index=False)
    command = f'{EVALUATE} --split-at 2022-10-01 --compare current.csv'
    report = as_json(hsal(f'{command} --json'))
    assert set(report['results']) == {*MODELS, 'current'}
    assert report['results']['current']['all']['ndcg@10'] == 1
    comparison = report['comparison']
    assert list(comparison) == ['k', 'differences', 'coverage', 'verdict']
    assert comparison['verdict'].startswith('hsal_served is worse than the current')
    assert hsal(command).out.splitlines()[-1] == comparison['verdict']


@pytest.mark.parametrize(
    ('arguments', 'status', 'message'),
    [
        ('--compare books.csv', 2, '--compare needs --split-at'),
        ('--split-at 03/04/2021', 2, 'as 2024-06-01'),
        ('--report-users 2', 2, '--report-users needs --report'),
        ('--split-at 100%', 2, 'no share'),
        ('--split-at 1999-01-01', 1, 'lies outside the log, which runs from 20'),
        ("--split-at 2022-10-01 --time ''", 1, 'a share such as 90%'),
        ('--split-at 80% --compare other.csv', 1, '--compare-user'),
        ('--split-at 80% --compare other.csv --compare-user who', 1, "have 'x' where"),
        (
            '--split-at 80% --compare other.csv --negatives 5',
            2,
            'leave out --negatives',
        ),
    ],
)
def test_errors_come_before_training(refuse, arguments, status, message):
    Path('other.csv').write_text('who,item\nx,1\ny,1\n')
    assert message in refuse(f'{EVALUATE} {arguments}', status)


@pytest.mark.parametrize(
    ('items', 'message'), [('12', 'three events'), ('121', 'exclude_seen=false')]
)
def test_nothing_to_test_on(refuse, items, message):
    Path('log.csv').write_text('\nann,'.join(['user,item', *items]))
    assert message in refuse('evaluate log.csv')
