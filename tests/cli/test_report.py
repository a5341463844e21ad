"""`hsal evaluate` with `--horizon` and `--report`."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from bs4 import BeautifulSoup

from torch_geometric_hsal import (
    Recommender,
    build_graph,
    read_events,
    read_items,
    time_split,
)
from torch_geometric_hsal.evaluation import Horizon

QUICK = '--no-progress --set max_epochs=1 --set batch_size=1024'
EVALUATE = f'evaluate log.csv --items items.csv {QUICK}'
REPORT = f'{EVALUATE} --split-at 2024-02-01 --report report.html --json'
MARKUP = '<script>alert(1)</script> & "{{ 7 * 7 }}" </bdi><img src=x> Été'
FIRST, BESTSELLERS, RARE = 0, range(1, 13), range(13, 30)


def write_log(users=40, later=RARE[0]):
    """All take the first item and some bestsellers; in February `later`, then 29."""
    rows = [('regular', item, '2024-01-01') for item in BESTSELLERS]
    for n in range(users):
        past = [FIRST, BESTSELLERS[1 + n % 11]]
        rows += [(f'card-{n}', x, f'2024-01-1{day}') for day, x in enumerate(past)]
        rows += [(f'card-{n}', later, '2024-02-02'), (f'card-{n}', 29, '2024-02-20')]
    if later in BESTSELLERS:
        rows += [(f'fan-{n}', later, '2024-01-02') for n in range(20)]
    pd.DataFrame(rows, columns=['user', 'item', 'time']).to_csv('log.csv', index=False)
    titles = [MARKUP, *(f'Book {chr(ord("一") + n)}' for n in range(1, 29)), '']
    items = pd.DataFrame({'item': range(30), 'title': titles, 'author': '<b>Ann</b>'})
    items.to_csv('items.csv', index=False)


@pytest.fixture
def serving(monkeypatch):
    """Sets the one item that the model lists, so that its verdict is known."""

    def serve(item):
        def score(model, data, targets, **options):
            ids = build_graph(read_events('log.csv'), read_items('items.csv'))[1].item
            row = torch.full((len(ids),), -torch.inf)
            row[ids.to_index([str(item)])] = 1
            return row.repeat(len(targets), 1)

        monkeypatch.setattr(Recommender, 'served_score', score)

    return serve


def page():
    return BeautifulSoup(Path('report.html').read_bytes(), 'html.parser')


def words(tag):
    return ' '.join(tag.get_text().split())


def test_the_page_and_the_json_agree_with_python(hsal):
    write_log()
    summary = json.loads(hsal(f'{REPORT} --horizon 10 --report-users 4').out)
    data, _ = build_graph(read_events('log.csv'), read_items('items.csv'))
    horizon = Horizon(data, time_split(data, at='2024-02-01'), 10, at='2024-02-01')
    found = summary['horizon']
    assert (found['users'], found['taken'], found['days']) == (40, 40, 10)
    assert found['hit_rate']['rules'] == horizon.evaluate({}).hit_rate['rules']

    html, rows = page(), summary['results']
    shown = [name for name in rows if name != 'hsal']
    for plot, values in [
        (
            html.select('#horizon .plot')[0],
            [found['hit_rate'][x]['mean'] for x in shown],
        ),
        (html.select('#next .plot')[0], [rows[x]['all']['hr@10'] for x in shown]),
        (
            html.select('#variety .plot')[0],
            [rows[x]['all']['coverage@10'] for x in shown],
        ),
    ]:
        assert [words(x) for x in plot.select('.figure')] == [
            f'{x:.1%}' for x in values
        ]
    widths = [float(bar['width'][:-1]) / 100 for bar in plot.select('.bar')]
    assert widths == pytest.approx(values, abs=1e-4)

    # Titles stay text, nobody is named, and nothing is fetched.
    assert len(html.select('article')) == 4
    assert words(html.select('.history li')[1]) == f'{MARKUP} <b>Ann</b>'
    assert not html.select('script, img, link, iframe, article b, [src], [href]')
    assert not re.search(r'card-|url\(|@import|https?:', str(html))


@pytest.mark.parametrize(
    ('users', 'later', 'listed', 'headline'),
    [
        (40, 13, 13, 'The model does better than every simple method.'),
        (40, 1, 13, 'The model does worse than a simple method.'),
        (40, 1, 1, 'This test cannot tell the model from a simple method.'),
        (29, 13, 13, 'This test is too small to tell whether the model helps.'),
    ],
)
def test_verdicts(hsal, serving, users, later, listed, headline):
    write_log(users, later)
    serving(listed)
    hsal(f'{REPORT} --report-users 2')
    assert words(page().select_one('#verdict h2')) == headline
    assert len(page().select('.list mark')) == 2 * (later == listed)


def test_against_the_lists_in_use_and_past_the_end_of_the_log(hsal, serving):
    write_log(later=1)
    serving(29)
    Path('current.csv').write_text('item\n1\n')
    command = REPORT.removesuffix(' --json')
    result = hsal(f'{command} --compare current.csv --horizon 90 --report-users 1')
    assert 'horizon of 90 days runs past the end of the log' in result.err
    assert result.out.splitlines()[-1].startswith(
        'Within 20 day(s), hsal_served cannot be told from the current lists'
    )
    html = page()
    assert 'cannot tell the model from the lists in use' in words(html.h2)
    assert 'the log ends after 20' in words(html.select_one('#verdict'))
    assert 'does worse than the lists in use' in words(html.select_one('#next'))
    assert words(html.select_one('.list li')) == 'Item 29 <b>Ann</b> taken'


def test_by_default_well_known_titles_stand_in_for_histories(hsal):
    write_log()
    with Path('log.csv').open('a') as file:
        file.write('card-0,20,2024-01-05\n' * 99)  # Often taken, but by one person.
    hsal(f'evaluate log.csv {QUICK} --report report.html')
    html = page()
    assert not html.select('#examples, #horizon')
    titles = [words(x) for x in html.select('#titles h3')]
    assert (titles[0], len(titles)) == ('After Item 0', 4)
    listed = [words(x) for x in html.select('#titles ol')[0].select('li')]
    assert (len(listed), 'Item 0' in listed) == (10, False)
    assert 'Item 20' not in words(html.body)
    assert 'last event was hidden' in words(html.select_one('#method'))
    assert re.fullmatch(r'Item \d+', words(html.select_one('#variety bdi')))


@pytest.mark.parametrize(
    ('arguments', 'status', 'message'),
    [
        ('--horizon 30', 2, '--horizon needs --split-at'),
        ('--horizon 0 --split-at 70%', 2, 'no whole number from 1 up'),
        ("--horizon 30 --split-at 70% --time ''", 1, 'the log has no dates'),
        ('--horizon 1 --split-at 2024-01-20', 1, 'anything new within 1 day'),
        ('--horizon 30 --split-at 70% --negatives 5', 2, 'leave out --negatives'),
        ('--report report.html --negatives 5', 2, 'leave out --negatives'),
        ('--report log.csv', 2, 'does not end in .html'),
        ('--report nowhere/report.html', 1, 'there is no folder'),
    ],
)
def test_errors_come_before_training(refuse, arguments, status, message):
    write_log()
    assert message in refuse(f'{EVALUATE} {arguments}', status)
