"""Workbooks and Parquet."""

import io
import random
import zipfile
from datetime import datetime
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pytest

from torch_geometric_hsal.io import (
    limits,
    read_events,
    read_items,
    read_recommendations,
)
from torch_geometric_hsal.io.parquet import read_parquet

openpyxl = pytest.importorskip('openpyxl')
pa = pytest.importorskip('pyarrow')
parquet = pytest.importorskip('pyarrow.parquet')

ROWS = [['ann', 'Dune'], ['bob', 'Émile']]


def workbook(*cells, value=None, rows=(['user', 'title'], *ROWS)):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for page in (book.active, book.create_sheet('Empty')):
        for cell in cells:
            page[cell].font, page[cell].value = openpyxl.styles.Font(b=True), value
    book.save(file := io.BytesIO())
    return file.getvalue()


def table(columns, **options):
    parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('value', [None, 'note'])
@pytest.mark.parametrize('cell', ['XFD1', 'E2', 'XFD9', 'Z1048576'])
def test_a_styled_or_stray_cell_changes_nothing(write, cell, value):
    assert read_events(write(workbook(cell, value=value))).to_numpy().tolist() == ROWS


def test_a_note_far_below_a_table_is_no_item(write):
    path = write(workbook('A50', value='checked', rows=[['item', 'title'], [1, 'Kim']]))
    with pytest.warns(UserWarning, match="left out the last row, 'checked'"):
        assert read_items(path)['item'].tolist() == ['1']


def test_a_failed_formula_is_no_id(write):
    path = write(workbook(rows=[['user', 'item'], ['a', '#N/A'], ['a', 7]]))
    with pytest.warns(UserWarning, match="empty 'item', first row 2"):
        assert read_events(path)['item'].tolist() == ['7']


@pytest.mark.parametrize(
    'damage', [lambda part: part[:-40], lambda part: b'<a/>', None]
)
@pytest.mark.parametrize('name', ['[Content_Types].xml', 'xl/worksheets/sheet1.xml'])
def test_a_damaged_workbook(write, name, damage):
    with (
        zipfile.ZipFile(io.BytesIO(workbook())) as whole,
        zipfile.ZipFile(path := write(''), 'w') as broken,
    ):
        for part in whole.namelist():
            if part != name:
                broken.writestr(part, whole.read(part))
            elif damage:
                broken.writestr(part, damage(whole.read(part)))
    with pytest.raises(ValueError, match=r'^file\.csv: is (damaged|empty)'):
        read_events(path)


def test_a_damaged_parquet_file(write):
    data = table({'user': ['ann'], 'item': ['Dune']})
    noise = random.Random(0).randbytes(40)
    for at in (4, len(data) - 48):
        with pytest.raises(ValueError, match=r'^file\.csv: is damaged'):
            read_events(write(data[:at] + noise + data[at + 40 :]))


def test_a_lack_of_memory_is_not_blamed_on_the_parquet_file():
    class TooLarge(io.BytesIO):
        def read(self, size):
            return pa.allocate_buffer(2**60)

    with pytest.raises(MemoryError):
        read_parquet(TooLarge(table({'user': ['ann'], 'item': ['Dune']})))


def test_binary_text_is_text_and_binary_ids_are_hexadecimal(write):
    ids = [UUID(int=n) for n in (1, 2)]
    titles = [title.encode() for _, title in ROWS]
    path = write(table({'user': [id.bytes for id in ids], 'title': titles}))
    assert read_events(path).to_dict('list') == {
        'user': [id.hex for id in ids],
        'item': ['Dune', 'Émile'],
    }
    assert read_events(path, decode_binary=False)['item'][0] == '44756e65'
    path = write(table({'user': [b'ann', b'bob'], 'items': [titles, []]}))
    assert read_recommendations(path)['item'].tolist() == ['Dune', 'Émile']


def test_binary_text_in_another_encoding(write):
    path = write(table({'user': ['ann'], 'title': ['Émile'.encode('cp1252')]}))
    with pytest.warns(UserWarning, match=r"bytes in 'title'.*--encoding"):
        read_events(path)
    assert read_events(path, encoding='cp1252')['item'].tolist() == ['Émile']


@pytest.mark.parametrize(
    ('value', 'options'),
    [
        ('x' * 2000, {}),
        (['x' * 2000], {}),
        ({'a': 'x' * 2000}, {}),
        ([0] * 250, {}),
        (
            'x' * 2000,
            {'use_dictionary': False, 'column_encoding': {'note': 'DELTA_BYTE_ARRAY'}},
        ),
    ],
    ids=['text', 'list', 'struct', 'numbers', 'delta'],
)
def test_repeated_values_count_towards_the_limit(write, monkeypatch, value, options):
    columns = {'user': ['a'] * 100, 'item': ['b'] * 100, 'note': [value] * 100}
    path = write(table(columns, **options))
    assert len(read_events(path)) == 100
    monkeypatch.setattr(limits, 'MAX_BYTES', 100_000)
    # The refusal has to come first.
    monkeypatch.delattr('torch_geometric_hsal.io.parquet._read_piece')
    with pytest.raises(ValueError, match='limit of 100,000 bytes'):
        read_events(path)


def test_styled_gaps_keep_the_other_cells_in_place(write):
    rows = [['user', 'note', 'item'], ['a', None, 1], [], ['b', None, None]]
    path = write(workbook('B2', 'A3', 'C3', 'B4', 'C4', 'A5', rows=rows))
    with pytest.warns(UserWarning, match="empty 'item', first row 4"):
        assert read_events(path).to_numpy().tolist() == [['a', '1']]


@pytest.mark.parametrize('index', [None, 'user', ['item', 'time'], 'counted'])
def test_parquet_in_pieces_is_read_as_at_once(tmp_path, monkeypatch, index):
    frame = pd.DataFrame(
        {
            'user': pd.array([2**62 + 1, None, 3], 'Int64'),
            'item': ['b', 'a', 'b'],
            'time': pd.to_datetime(['2021-03-14', '2020-01-02', None], utc=True),
            'tags': [['x'], [], ['y', 'z']],
        },
        index=[5, 3, 4],
    )
    if index == 'counted':  # pandas stores such an index as three numbers.
        frame.index = pd.RangeIndex(3, name='row')
    elif index:
        frame = frame.set_index(index)
    frame.to_parquet(path := tmp_path / 'log.parquet', row_group_size=2)
    whole = read_parquet(io.BytesIO(path.read_bytes()))
    monkeypatch.setattr('torch_geometric_hsal.io.parquet.PIECE_CELLS', 1)
    pd.testing.assert_frame_equal(read_parquet(io.BytesIO(path.read_bytes())), whole)
    assert {'user', 'item', 'time', 'tags'} <= {*whole}


@pytest.mark.parametrize(
    ('heading', 'times', 'options'),
    [
        ('time', [1615680000, 1577923200123, 1577923201000000000], {}),
        ('time', [1615680000.5, 1615680000.25, None], {'undated': '2019-01-01'}),
        ('time', [3, 1, 2], {'time_format': 'ms'}),
        ('date', [20210314, 20200102, 20200103], {}),
        ('date', [14032021, 12012020, 13012020], {'time_format': '%d%m%Y'}),
        ('date', [44269.5, 43832, 43833], {}),
        ('date', [2021, 1999, 2020], {}),
    ],
)
def test_times_stored_as_numbers_are_read_as_if_typed(write, heading, times, options):
    ids = {'user': ['a'] * 3, 'item': ['x', 'y', 'z']}
    texts = [time and str(time) for time in times]
    stored, typed = (
        read_events(write(table(ids | {heading: x})), **options) for x in (times, texts)
    )
    pd.testing.assert_frame_equal(stored, typed)
    assert stored.attrs['report']['time_format'] == typed.attrs['report']['time_format']


def test_categorical_ids_are_the_same_ids(write):
    path = write(table({'user': [10, 9, 9], 'item': [*'bab'], 'rating': [5, 1, 4]}))
    options = {'min_rating': 3, 'include': 'seen_only'}
    coded = read_events(path, categorical=True, **options)
    assert coded['user'].dtype == 'category' and coded['item'].dtype == 'category'
    texts = coded.astype({'user': str, 'item': str})
    pd.testing.assert_frame_equal(texts, read_events(path, **options))


def test_spark_dates_keep_their_century(write):
    dates = [datetime(1, 1, 1), datetime(2021, 3, 14), datetime(9999, 12, 31)]
    columns = {'user': [*'aaa'], 'item': [*'xyz'], 'time': dates, 'release': dates}
    path = write(table(columns, use_deprecated_int96_timestamps=True))
    seconds = [-62135596800, 1615680000, 253402214400]
    assert read_events(path)['time'].tolist() == seconds
    assert read_items(path)['release'].tolist() == seconds


def test_decimals_lose_the_zeros_of_their_scale(write):
    ids = ['0', '100', '1.5', '1' * 29]
    decimals = pa.array([*map(Decimal, ids)], pa.decimal128(38, 9))
    times = pa.array([Decimal(1615680000)] * 4, pa.decimal128(38, 9))
    events = read_events(write(table({'user': [1] * 4, 'item': decimals, 'ts': times})))
    assert events.to_numpy().tolist() == [['1', id, 1615680000] for id in ids]


@pytest.mark.parametrize('drop', [True, False])
@pytest.mark.parametrize('ids', [['x', 'y'], pd.RangeIndex(5, 9, 2)])
def test_a_stored_index_is_one_column(write, ids, drop):
    frame = pd.DataFrame({'item': ids, 'pages': [3, 4]}, pd.Index(ids, name='item'))
    path = write(frame.drop(columns=['item'] * drop).to_parquet())
    items = read_items(path, include='others')
    assert items.to_dict('list') == {'item': [*map(str, ids)], 'pages': [3, 4]}


def test_periods_are_dates(write):
    days = pd.PeriodIndex(['2021-03-14'], freq='D')
    path = write(pd.DataFrame({'user': 'a', 'item': 'x', 'date': days}).to_parquet())
    assert read_events(path)['time'].tolist() == [1615680000]


def test_the_fields_of_structs_are_columns(write):
    books = [
        {
            'id': 2**62 + 1,
            'by': [{'name': 'Lee'}, {'name': 'Ng'}],
            'at': {'shelf': 'A'},
        },
        None,
        {'id': 3, 'by': None, 'at': None},
    ]
    notes = pa.array([[('k', 'v')], None, []], pa.map_(pa.string(), pa.string()))
    path = write(table({'book': books, 'note': notes}, row_group_size=2))
    with pytest.warns(UserWarning, match='first row 2'):
        items = read_items(path, include='others')
    assert items.fillna('').to_dict('list') == {
        'item': [str(2**62 + 1), '3'],
        'book.by.name': ['Lee; Ng', ''],
        'book.at.shelf': ['A', ''],
        'note.key': ['k', ''],
        'note.value': ['v', ''],
    }


@pytest.fixture
def folder(tmp_path):
    parts = {
        'user=007/part-10.parquet': table({'item': [3], 'rating': [4.5]}),
        'user=007/part-2.parquet': table({'item': pa.array([1, 2], pa.int32())}),
        'user=08/part-0': table({'item': [4], 'rating': [2]}),
        'user=08/.part-0.crc': b'crc',
        '_temporary/part-0.parquet': table({'item': [9]}),
        '_SUCCESS': b'',
    }
    for name, content in parts.items():
        (path := tmp_path / 'log' / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / 'log'


def test_a_folder_is_one_table(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    for path in (folder, 'log'):
        assert read_events(path, include='rating').fillna(0).to_dict('list') == {
            'user': ['007', '007', '007', '08'],
            'item': ['1', '2', '3', '4'],
            'rating': [0, 0, 4.5, 2],
        }
    monkeypatch.setattr(limits, 'MAX_ROWS', 3)
    with pytest.raises(ValueError, match='limit of 3 rows'):
        read_events(folder)


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('more.csv', b'user,item\n', "'more.csv' in it is no Parquet file"),
        ('cut.parquet', b'PAR1 and no more', 'damaged'),
        ('other.parquet', table({'item': ['x']}), 'different tables.*item'),
        ('_delta_log', b'', 'Delta Lake'),
    ],
    ids=['csv', 'cut off', 'types', 'delta'],
)
def test_a_folder_that_is_no_table(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(ValueError, match=f'^log: .*{message}'):
        read_events(folder)


@pytest.mark.parametrize('date', [42807, datetime(2021, 3, 14)])
def test_a_workbook_that_counts_from_1904(write, date):
    book = openpyxl.Workbook()
    book.epoch = datetime(1904, 1, 1)
    for row in (['user', 'item', 'date'], ['a', 'x', date]):
        book.active.append(row)
    book.save(path := write(''))
    assert read_events(path)['time'].tolist() == [1615680000]


def test_a_strict_workbook(write):
    with (
        zipfile.ZipFile(io.BytesIO(workbook())) as usual,
        zipfile.ZipFile(path := write(''), 'w') as strict,
    ):
        for name in usual.namelist():
            part = usual.read(name).replace(
                b'<workbook ', b'<workbook conformance="strict" '
            )
            for kind in (b'spreadsheetml', b'officeDocument'):
                old = b'schemas.openxmlformats.org/%s/2006' % kind
                part = part.replace(old, b'purl.oclc.org/ooxml/' + kind)
            strict.writestr(name, part)
    assert read_events(path).to_numpy().tolist() == ROWS
