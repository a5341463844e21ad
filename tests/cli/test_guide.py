import re
from pathlib import Path

import pandas as pd
import pytest

GUIDE = Path(__file__).parents[2] / 'docs' / 'guide.md'


@pytest.mark.slow
def test_the_commands_of_the_guide(hsal):
    blocks = re.findall(r'```(\w+)\n(.*?)```', GUIDE.read_text('utf-8'), re.DOTALL)
    last = {}
    for language, code in blocks:
        if language == 'python':
            exec(code, {})
        elif language == 'sh':
            for line in code.replace('\\\n', '').splitlines():
                program, job, arguments = line.split(maxsplit=2)
                assert program == 'hsal'
                if job in ('fit', 'evaluate') and 'max_epochs' not in arguments:
                    arguments += ' --set max_epochs=2'
                last[job] = hsal(f'{job} {arguments}')

    assert 'stay in a series' in last['inspect'].out
    assert 'hsal_served is better than the current lists' in last['evaluate'].out
    assert 'added 50 events (50 were known)' in last['update'].err
    assert 'wrote library.hsal: 2.0 epochs' in last['fit'].err
    tonight = pd.read_csv('tonight.csv')
    assert tonight['user'].value_counts().tolist() == [10] * 100
    assert tonight['item'].isin(pd.read_csv('in-stock.csv')['item']).all()
    assert tonight['reason'].str.startswith('next in').any()
    following, books = pd.read_csv('next-week.csv'), pd.read_csv('books.csv')
    assert following.merge(books, on='item')['age'].max() == 12
    assert '90 days' in Path('report.html').read_text('utf-8')
    assert pd.read_csv('more-like-this.csv')['source'].nunique() > 100
    assert 'and 1 users' in last['forget'].err
