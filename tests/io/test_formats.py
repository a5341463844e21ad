import gzip
import json
import os
import threading
from contextlib import suppress

import pandas as pd
import pytest

from torch_geometric_hsal.io import limits, read_events
from torch_geometric_hsal.io.formats import read_table

ROWS = [
    ['José', '007', 1615680000],
    ['NA', '1234567890123456789', 1615766400],
    ['Zoë', 'null', 1615852800],
]
BODY = ''.join(f'{user},{item},{time}\n' for user, item, time in ROWS)
CLEAN = 'user,item,time\n' + BODY
FRAME = pd.DataFrame(ROWS, columns=['user', 'item', 'time'])

SAVED = {
    'clean': CLEAN,
    'semicolons': CLEAN.replace(',', ';'),
    'tabs': CLEAN.replace(',', '\t'),
    'bars': CLEAN.replace(',', '|'),
    'double colons': CLEAN.replace(',', '::'),
    'padding': CLEAN.replace(',', ' , '),
    'quotes': FRAME.to_csv(index=False, quoting=1),
    'index': FRAME.to_csv(),
    'trailing separators': 'user,item,time\n' + BODY.replace('\n', ',\n'),
    'crlf': CLEAN.replace('\n', '\r\n'),
    'cr': CLEAN.replace('\n', '\r'),
    'bom': CLEAN.encode('utf-8-sig'),
    'cp1252': CLEAN.encode('cp1252'),
    'utf-16': CLEAN.replace(',', '\t').encode('utf-16'),
    'empty rows': '\n' + CLEAN.replace('\n', '\n,,\n\n'),
    'title': 'Loans, March\nUser,all\n\n' + CLEAN,
    'excel hint': 'sep=;\n' + CLEAN.replace(',', ';'),
    'joined': CLEAN.replace('NA', '\ufeffuser,item,time\nNA'),
    'recbole': 'user_id:token\titem_id:token\ttimestamp:float\n'
    + BODY.replace(',', '\t'),
    'gzip': gzip.compress(CLEAN.encode()),
    'json lines': FRAME.to_json(orient='records', lines=True),
    'json with a last comma': FRAME.to_json(orient='records')[:-1] + ',\n]',
    'json array': FRAME.to_json(orient='records', indent=2),
}


@pytest.mark.parametrize('form', SAVED)
def test_same_result_however_saved(write, form):
    assert read_events(write(SAVED[form])).to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ('encoding', 'title'),
    [('cp1251', 'Война и мир'), ('cp932', '進撃の巨人 第1巻'), ('cp1252', 'El Niño')],
)
def test_windows_encodings(write, encoding, title):
    path = write(f'user,title\nann,{title}\n'.encode(encoding))
    assert read_events(path)['item'].tolist() == [title]


def test_options_overrule_detection(write):
    path = write('Łucja 1\nŻaneta 2\n'.encode('cp1250'))
    events = read_events(path, encoding='cp1250', sep=' ', names='user,item')
    assert events.to_numpy().tolist() == [['Łucja', '1'], ['Żaneta', '2']]


@pytest.mark.parametrize('sep', ['::', '\t'])
def test_movielens_ratings_have_no_header(write, sep):
    path = write('1,20,5,978300760\n2,30,3,978300761\n'.replace(',', sep))
    assert read_events(path, min_rating=4).to_numpy().tolist() == [
        ['1', '20', 978300760]
    ]


def test_json_numbers_keep_their_digits(write):
    path = write('{"user": 1234567890123456789, "item": 12.0, "tags": ["a"]}\n')
    assert read_events(path).to_numpy().tolist() == [['1234567890123456789', '12']]


def test_parquet(tmp_path):
    pytest.importorskip('pyarrow')
    pd.DataFrame(
        {
            'user': pd.array([1234567890123456789, None], 'Int64'),
            'item': [12.0, 13.0],
            'time': pd.to_datetime(['2021-03-14 01:00+01:00'] * 2),
            'tags': [['a'], ['b', 'c']],
        }
    ).to_parquet(path := tmp_path / 'log.parquet')
    with pytest.warns(UserWarning, match='first row 2'):
        events = read_events(path)
    assert events.to_numpy().tolist() == [['1234567890123456789', '12', 1615680000]]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r'log\.parquet: '):
        read_events(path)


def test_xlsx(tmp_path):
    pytest.importorskip('openpyxl')
    dated = FRAME.assign(time=pd.to_datetime(FRAME['time'], unit='s'))
    with pd.ExcelWriter(path := tmp_path / 'log.xlsx') as book:
        pd.DataFrame({'Notes': ['none']}).to_excel(book, index=False)
        dated.to_excel(book, sheet_name='May', index=False, startrow=2, startcol=1)
    assert read_events(path).to_numpy().tolist() == ROWS

    with pd.ExcelWriter(path, mode='a') as book:
        pd.DataFrame({'user': [1], 'item': [2]}).to_excel(book, sheet_name='June')
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        read_events(path)
    assert read_events(path, sheet='June').to_numpy().tolist() == [['1', '2']]


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        ('', 'is empty'),
        (',,\n', 'is empty'),
        ('user,item\n', 'no rows'),
        ('1,2\n3,4\n', '--names'),
        ('user,item\na,b\na,"c\nd,e\nf,"g\nh,i\n', 'row 3 opens a quote'),
        ('user,item\na,b\na,"c\n', 'row 3 opens a quote'),
        ('user,item\na,b\na,Dune, Part 2\nc,d\n', 'row 3 has more cells'),
        ('user,item\n' + 'a,b\n' * 200 + 'a,b,c,d\n', 'too many cells.*line 202'),
        ('{"user": 1, "item": 2}\n{"user": 1,', 'row 2 is not one JSON object'),
        ('{"data": [{"user": 1, "item": 2}]}', "rows under 'data'"),
        ('user,item\na,9.78044E+12\n', 'row 2.*spreadsheet has rounded'),
        (gzip.compress(CLEAN.encode())[:-9], 'cut off'),
        (b'PK\x03\x04 and no more', 'cut off'),
        (b'\xd0\xcf\x11\xe0', 'save it as xlsx'),
        (b'\x89PNG\r\n\x1a\n' + bytes(range(256)), 'cannot be read as text'),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_files(write, content, message):
    with pytest.raises(ValueError, match=message) as error:
        read_events(write(content))
    assert str(error.value).startswith('file.csv: ')
    assert '\n' not in str(error.value)


def test_cells_may_span_lines(write):
    path = write('user,item,review\na,b,"Good,\n""very"""\nc,d,\n')
    assert read_events(path).to_numpy().tolist() == [['a', 'b'], ['c', 'd']]


def test_limits(write):
    with pytest.raises(ValueError, match='limit of 2,000 columns'):
        read_events(write('a,' * 3000))
    with pytest.raises(ValueError, match='limit of 500,000,000 cells'):
        read_events(write('a,' * 1500 + '\n' + 'a,b\n' * 400_000))
    with (path := write('')).open('wb') as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(ValueError, match='bytes'):
        read_events(path)


@pytest.mark.parametrize(
    ('limit', 'unit'), [('MAX_ROWS', 'rows'), ('MAX_CELLS', 'cells')]
)
@pytest.mark.parametrize('end', [b'\n', b'\r'])
def test_a_limit_bites_before_the_rest_is_unpacked(
    write, monkeypatch, limit, unit, end
):
    monkeypatch.setattr(limits, limit, 1000)
    cut_off = gzip.compress((b'a,b' + end) * 1_000_000)[:-9]
    with pytest.raises(ValueError, match=f'limit of 1,000 {unit}'):
        read_events(write(cut_off))


@pytest.mark.parametrize('piece', ['x', 'a, b ', 'a\n', '""a"",'])
def test_a_very_long_cell(write, piece):
    path = write(f'user;item;review\na;b;"{piece * 140_000}"\nc;d;\n')
    assert read_events(path).to_numpy().tolist() == [['a', 'b'], ['c', 'd']]


def test_a_guessed_code_page_is_shown_with_a_word(write):
    content = ('user,title\n' + 'ann,Emma\n' * 3000 + 'bob,Тихий Дон\n').encode(
        'cp1251'
    )
    with pytest.warns(UserWarning, match='line 3002 .*--encoding') as caught:
        events = read_events(write(content))
    assert repr(events['item'].iloc[-1]) in str(caught[0].message)
    assert events.attrs['report']['encoding'] in str(caught[0].message)
    with pytest.raises(ValueError, match='utf-8 fails in line 3002'):
        read_events(write(content), encoding='utf-8')


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('title', ['Emma', '\x1b[2JEmma'])
def test_ascii_is_utf8(write, title):
    events = read_events(write(f'user,title\nann,{title}\n'))
    assert (events['item'][0], events.attrs['report']['encoding']) == (title, 'utf-8')


def test_a_column_under_its_heading_may_be_empty(write):
    path = write('user,item' + ',c' * 98 + '\n' + 'a,b\n' * 11_000 + 'a,b,c')
    table = read_table(path, [], names=None, sep=None, encoding=None, sheet=None)
    assert [*map(table.is_empty, table.cells)] == [False] * 3 + [True] * 97


def test_a_header_that_ends_in_a_separator(write):
    with pytest.warns(UserWarning, match='under no heading.*first row 2'):
        events = read_events(write('user,item,\na,b,1\nc,d,\n'))
    assert events.to_numpy().tolist() == [['a', 'b'], ['c', 'd']]
    with pytest.raises(ValueError, match='row 3 has more cells'):
        read_events(write('user,item,\na,b,\na,Dune, Part 2,\n'))


@pytest.mark.parametrize(
    'header', ['Reader,Book,Date', 'who,what,date', 'user,item,time']
)
def test_names_replace_a_header(write, header):
    with pytest.warns(UserWarning, match='the header .* is replaced'):
        events = read_events(write(f'{header}\n{BODY}'), names='user,item,time')
    assert events.to_numpy().tolist() == ROWS


@pytest.mark.parametrize('units', ['-,,', '---,---,---', 'id,id,[s]', ',(text),(UTC)'])
def test_a_row_of_units_is_no_data(write, units):
    with pytest.warns(UserWarning, match='left out row 2'):
        events = read_events(write(f'user,item,time\n{units}\n{BODY}'))
    assert events.to_numpy().tolist() == ROWS


def test_a_packed_file_is_refused_early_only_if_it_is_clearly_too_long(
    write, monkeypatch
):
    monkeypatch.setattr(limits, 'SAMPLE_BYTES', 500_000)
    rows = ''.join(f'{n * 7919 % 10**6:06},{n:06}\n' for n in range(99_999))
    path = write(gzip.compress(f'user,item\n{rows}'.encode(), 1))
    monkeypatch.setattr(limits, 'MAX_ROWS', 100_000)
    assert len(read_events(path)) == 99_999
    monkeypatch.setattr(limits, 'MAX_ROWS', 80_000)
    with pytest.raises(ValueError, match=r'by its start.*80,000 rows'):
        read_events(path)


def cells_of(path):
    return read_table(path, [], names=None, sep=None, encoding=None, sheet=None).cells


def as_json(records, form):
    if form == 'array':
        return json.dumps(records, indent=1)
    return '\n'.join(map(json.dumps, records))


@pytest.mark.parametrize('form', ['array', 'lines'])
def test_nested_keys_are_columns(write, form):
    by = [{'name': 'Lee', 'ids': {'isni': 1}}, {'name': 'Ng \ud83d'}]
    records = [
        {'user': {'id': 2**62 + 1}, 'book': {'title': 'Kim 😀', 'by': by}},
        {'user': {'id': 7}, 'book': {'title': r'C:\ud83d', 'by': []}},
        {'user': {'id': 7}, 'book': None},
    ]
    assert cells_of(write(as_json(records, form))).to_dict('list') == {
        'user.id': [str(2**62 + 1), '7', '7'],
        'book.title': ['Kim 😀', r'C:\ud83d', ''],
        'book.by.name': [['Lee', 'Ng \ufffd'], '', ''],
        'book.by.ids.isni': [['1'], '', ''],
    }


@pytest.mark.parametrize('end', ['', ',', '] x', ', 1]'])
def test_a_broken_json_array(write, end):
    with pytest.raises(ValueError, match=r'cut off after row 1|row 2 is not one JSON'):
        read_events(write('[{"user": 1, "item": 2}' + end))


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-16'])
@pytest.mark.parametrize('form', ['array', 'lines'])
def test_json_rows_are_counted_before_they_are_parsed(
    write, monkeypatch, form, encoding
):
    records = [{'user': {'id': 1}, 'item': '{"a\\', 'note': '{{\n'}] * 500
    path = write(as_json(records, form).encode(encoding))
    monkeypatch.setattr(limits, '_CHUNK', 1001)
    monkeypatch.setattr(limits, 'MAX_ROWS', 500)
    assert len(read_events(path)) == 500
    monkeypatch.setattr(limits, 'MAX_ROWS', 499)
    monkeypatch.delattr(json, 'JSONDecoder')
    with pytest.raises(ValueError, match='limit of 499 rows'):
        read_events(path)


def test_json_with_ids_for_keys_is_over_the_limit(write):
    records = [{'user': n, 'ratings': {f'book {n}': 5}} for n in range(3000)]
    with pytest.raises(ValueError, match='limit of 2,000 columns'):
        read_events(write(as_json(records, 'array')))


@pytest.mark.skipif(not hasattr(os, 'mkfifo'), reason='needs named pipes')
@pytest.mark.parametrize('pack', [bytes, gzip.compress])
def test_a_pipe_is_read_only_up_to_the_limit(tmp_path, monkeypatch, pack):
    os.mkfifo(path := tmp_path / 'pipe')
    written = []

    def read(*chunks):
        def send():
            with suppress(BrokenPipeError), path.open('wb') as pipe:
                written.extend(map(pipe.write, chunks))

        (sender := threading.Thread(target=send)).start()
        try:
            return read_events(path)
        finally:
            sender.join()

    assert read(pack(CLEAN.encode())).to_numpy().tolist() == ROWS
    monkeypatch.setattr(limits, 'MAX_ROWS', 1000)
    with pytest.raises(ValueError, match='limit of 1,000 rows'):
        read(*[pack(BODY.encode() * 20)] * 100_000)
    assert len(written) < 10_000


@pytest.mark.parametrize('form', ['csv', 'json'])
def test_empty_cells_take_little_memory(write, form):
    header = ['user', 'item', *(f'c{n}' for n in range(98))]
    rows = [['a', 'x, y']] * 11_000 + [['b'] * 100]
    if form == 'csv':
        text = '\n'.join([','.join(header), *['a,"x, y"'] * 11_000, '', 'b,' * 100])
    else:
        text = as_json([dict(zip(header, row)) for row in rows], 'lines')
    cells = cells_of(path := write(text))
    assert cells.memory_usage().sum() < 2 * cells.size
    assert [*cells] == header
    assert cells.iloc[-2:].to_numpy().tolist() == [rows[0] + [''] * 98, rows[-1]]
    assert read_events(path, keep='c97=b').to_numpy().tolist() == [['b', 'b']]
