import zipfile
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock, Timeout

from torch_geometric_hsal import Recommender
from torch_geometric_hsal._atomic import replacing

CARD = 'card-7f3a9c51e2b84d06'
LOG = f"""user,item,date
ann,a,2024-01-01
ann,b,2024-01-02
bob,a,2024-02-01
bob,c,2024-02-02
{CARD},b,2024-03-01
{CARD},notes of {CARD},2024-03-02
"""


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return b''.join(map(archive.read, archive.namelist()))


def leave_partial_file(path):
    """As a process does that is killed while it writes."""
    with replacing(Path(path)) as file:
        partial = Path(file.name)
    partial.write_text(CARD)
    return partial


@pytest.mark.parametrize('preset', ['timeline', 'paper'])
def test_an_id_is_nowhere_afterwards(hsal, preset):
    Path('log.csv').write_text(LOG)
    keep = f'--keep user=ann --keep user=bob --keep user={CARD}'
    hsal(f'fit log.csv {keep} --preset {preset} --set max_epochs=1 --out m.hsal')
    assert unpacked('m.hsal').count(CARD.encode()) >= 3
    err = hsal(f'forget m.hsal --user {CARD}').err
    assert 'forgot 2 events and 1 users' in err and CARD not in err
    assert CARD.encode() not in unpacked('m.hsal') + Path('m.hsal').read_bytes()
    assert 'added 0 events (4 were known)' in hsal('update m.hsal log.csv').err


@pytest.mark.parametrize(
    'command',
    [
        'update m.hsal log.csv',
        'fit log.csv --warm-start m.hsal --out m.hsal',
        f'fit log.csv --keep user=ann --keep user=bob --keep user={CARD} '
        '--set max_epochs=1 --out m.hsal',
    ],
)
def test_no_export_brings_anything_back(hsal, command):
    Path('log.csv').write_text(LOG.replace('item', 'title'))
    hsal('fit log.csv --set max_epochs=1 --out m.hsal')
    hsal(f'forget m.hsal --user {CARD}')
    hsal('forget m.hsal --before 2024-01-02')
    assert hsal(command).err.count('3 row(s) left out') == 1
    assert len(Recommender.load('m.hsal').events) == 3
    assert CARD.encode() not in unpacked('m.hsal')
    assert '1 row(s) left out' in hsal('update m.hsal log.csv --keep user=ann').err


@pytest.mark.usefixtures('in_library')
class TestInLibrary:
    def test_rows_that_only_count_as_seen_are_counted(self, hsal):
        model = Recommender.load('library.hsal')
        rows = model.events[-2:].assign(user=CARD, seen_only=True)
        model.append(rows).save('library.hsal')
        err = hsal(f'forget library.hsal --user {CARD}').err
        assert 'forgot 0 events, 2 row(s) that counted as seen and 1 users' in err
        assert CARD.encode() not in unpacked('library.hsal')

    def test_a_span(self, hsal):
        time = Recommender.load('library.hsal').events['time']
        hsal(f'forget library.hsal --after {time[100]} --before {time[200]}')
        kept = time[(time <= time[100]) | (time >= time[200])]
        assert Recommender.load('library.hsal').events['time'].tolist() == [*kept]

    def test_it_warns_of_metadata_that_names_them(self, hsal):
        model = Recommender.load('library.hsal')
        model.metadata['testers'] = [CARD]
        model.append(model.events[-1:].assign(user=CARD)).save('library.hsal')
        err = hsal(f'forget library.hsal --user {CARD}').err
        assert f"metadata still names '{CARD}'" in err

    @pytest.mark.parametrize('name', ['m[1].hsal', 'long' * 12 + '.hsal'])
    def test_what_lies_beside_the_model_goes_and_nothing_else(self, hsal, name):
        model = Path('library.hsal').read_bytes()
        own = [
            *map(leave_partial_file, [name, f'{name}.checkpoint']),
            Path(f'{name}.checkpoint'),
            Path('link.hsal.checkpoint'),
        ]
        others = [leave_partial_file(f'{name}2'), Path(f'{name}2.checkpoint')]
        for path in own + others:
            path.touch()
        Path(name).write_bytes(model)
        Path('link.hsal').symlink_to(name)
        hsal('forget link.hsal --user 007')
        assert [path for path in own + others if path.exists()] == others
        assert '007' not in Recommender.load(name).ids.user

    def test_it_holds_the_lock_until_it_has_saved(self, hsal, monkeypatch):
        def save(*args, save=Recommender.save):
            save(*args)
            with pytest.raises(Timeout):
                FileLock('library.hsal.lock').acquire(blocking=False)
            saves.append(args)

        saves = []
        monkeypatch.setattr(Recommender, 'save', save)
        hsal('forget library.hsal --user 007')
        assert len(saves) == 1

    @pytest.mark.parametrize(
        ('arguments', 'message'),
        [
            ('--user 007 7', "Unknown user '7'"),
            ('--before 2999-01-01', 'every event'),
        ],
    )
    def test_a_refusal_changes_nothing(self, refuse, arguments, message):
        before = Path('library.hsal').read_bytes()
        Path('library.hsal.checkpoint').touch()
        assert message in refuse(f'forget library.hsal {arguments}')
        assert Path('library.hsal').read_bytes() == before
        assert Path('library.hsal.checkpoint').exists()


@pytest.mark.parametrize('unit', ['ms', 'ns'])
def test_dates_are_taken_in_the_unit_of_the_log(hsal, unit):
    time = pd.date_range('2024-01-01', periods=8).as_unit(unit).astype('int64')
    events = {'user': [0, 1] * 4, 'item': range(8), 'time': time}
    Recommender(max_epochs=1, progress=False).fit(events).save('m.hsal')
    hsal('forget m.hsal --before 2024-01-02')
    hsal('forget m.hsal --user 1 --after 1704499200')  # The 6th.
    assert Recommender.load('m.hsal').events['item'].tolist() == [1, 2, 3, 4, 5, 6]
