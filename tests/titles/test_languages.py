# ruff: noqa: RUF001

import pandas as pd
import pytest

from torch_geometric_hsal.io import series_from_titles
from torch_geometric_hsal.titles.languages import UNIT_WORDS
from torch_geometric_hsal.titles.marks import UNIT_OF_WORD


def places(titles):
    table = series_from_titles(titles)
    rows = zip(table['series'], table['position'])
    return [None if pd.isna(series) else (series, at) for series, at in rows]


@pytest.mark.parametrize(
    'form',
    [
        'Moor: Season {s}: {name} (Episode {e})',
        'Moor: Series {s}: {name} (Episode {e})',
        'Moor: Collection {s}: {name} (Episode {e})',
        'Moor: Season {s}: Chapter {e}: {name}',
        'Moor: Part {s}: Chapter {e}',
        'Moor: Moor {s}: Chapter One: {name} (Episode {e})',
        'Moor: Staffel {s}: {name} (Folge {e})',
        'Moor: Staffel {s}: {name}: Teil 2 (Folge {e})',
        'Moor: Teil {s}: Folge {e}',
        'Moor: Ausgabe {s}: {name} (Folge {e})',
        'MOOR - STAFFEL {s} FOLGE {e} - {name}',
        'Moor: Temporada {s}: {name} (Episodio {e})',
        'Moor: Parte {s}: {name} (Capítulo {e})',
        'Moor T{s}:E{e} {name}',
        'Moor\xa0: Saison\xa0{s}\xa0: {name} (E\u0301pisode\xa0{e})',
        'Moor: Stagione {s}: {name} (Episodio {e})',
        'Moor: {s}.ª temporada: {name} (Episódio {e})',
        'Moor: Seizoen {s}: {name} (Aflevering {e})',
        'Moor: Säsong {s}: {name} (Avsnitt {e})',
        'Moor: Del {s}: {name} (Afsnit {e})',
        'Moor: Sesong {s}: {name} (Episode {e})',
        'Moor: {s}. kausi: {name} (Jakso {e})',
        'Moor: Sezon {s}: {name} (Odcinek {e})',
        'Moor: {s}. řada: {name} ({e}. díl)',
        'Moor: {s}. évad: {name} ({e}. epizód)',
        'Moor: Sezonul {s}: {name} (Episodul {e})',
        'Moor: Σεζόν {s}: {name} (Επεισόδιο {e})',
        'Moor {s}. Sezon {e}. Bölüm',
        'Moor: Сезон {s}: {name} (Серия {e})',
        'Moor {s} сезон {e} серия',
        'Moor. Сезон {s}. Серія {e}',
        'Moor: シーズン{s}: {name} (エピソード{e})',
        'Moor：シーズン{s}：{name}（第{e}話）',
        'Moor 第{s}期 第{e}話 {name}',
        'Moor シーズン{s}エピソード{e}',
    ],
)
def test_episodes(form):
    episodes = [(1, 1, 'Fog'), (1, 2, 'Rain'), (2, 1, 'Ice'), (2, 12, 'Thaw')]
    found = places([form.format(s=s, e=e, name=name) for s, e, name in episodes])
    assert [at for _, at in found] == [1.001, 1.002, 2.001, 2.012]
    assert {name.title() for name, _ in found} == {'Moor'}


@pytest.mark.parametrize(
    'form',
    [
        'Moor: Miniserie: Teil {e} (Folge {e})',
        'Moor: Mini-série: {name}: Fin (Épisode {e})',
        'Moor: Limited Series: Episode {e}',
        'Moor: リミテッドシリーズ: {name} (第{e}話)',
        'Moor: Moor: {name} (Episode {e})',
        'Moor: {name} (Folge {e})',
        'Moor: Chapter {e}: {name} (Episode {e})',
        'Moor: Part {e} (Episode {e})',
        'Moor: Primera temporada: {name} (Episodio {e})',
    ],
)
def test_the_only_season(form):
    titles = [form.format(e=1, name='Fog'), form.format(e=2, name='Rain')]
    assert places(titles) == [('Moor', 1.001), ('Moor', 1.002)]


@pytest.mark.parametrize(
    'label',
    ['Temporada', 'Staffel', 'Teil', 'Part', 'Book', 'Volume', 'Series', 'Musim'],
)
def test_episodes_without_numbers_are_standalone(label):
    titles = [f'Moor: {label} {at}' for at in ['1: Fog', '1: Rain', '2: Ice']]
    assert places(['Moor', *titles]) == [None] * 4


def test_an_episode_in_two_languages_is_one():
    titles = ['Moor: Season 1: Fog (Episode 1)', 'Moor: Staffel 1: Nebel (Folge 1)']
    assert places(titles) == [('Moor', 1.001)] * 2


@pytest.mark.parametrize(
    'title',
    [
        'Moor, Band 3',
        'Moor 3. Band',
        'Moor - Dritter Teil',
        'Moor, Folge 3: Nebel',
        'Moor. Bd. 3 / Uta Lenz',
        'Moor - Die komplette dritte Staffel',
        'Nebel (Moor, Band 3)',
        'Nebel (Moor, Nr. 3)',
        'Nebel: Band 3 der Moor',
        'Moor - Tome 03 : Brume',
        'Moor, T03 - Brume',
        'Moor, troisième partie',
        'Brume (Moor t. 3)',
        'Moor: Libro tercero',
        'Niebla (Moor, Libro #3)',
        'Nebbia (Moor Vol. 3)',
        'Névoa (Moor Livro 3)',
        'Moor deel drie',
        'Moor. Del 3',
        'Moor. Tom III',
        'Moor, osa 3',
        'Moor 3. kötet',
        'Moor. Книга третья',
        'Moor. Том 3',
        'Moor 3巻',
        'Moor 第３巻 (月刊コミックス)',
        'Moor 第三巻',
        'Fog (Moor ; bk. 3)',
        'Moor. v. 3',
    ],
)
def test_volumes(title):
    assert places([title]) == [('Moor', 3)]


@pytest.mark.parametrize(
    'titles',
    [
        ['霧の港（１） (月刊コミックス)', '霧の港（２） (月刊コミックス)'],
        ['霧の港 1 (月刊コミックス)', '霧の港 2 (月刊コミックス)'],
        ['霧の港1', '霧の港2'],
        ['霧の港1巻', '霧の港2巻 特装版'],
        ['霧の港 上 (月刊文庫)', '霧の港（下）'],
        ['霧の港 01', '霧の港 02'],
        ['霧の港 パート1', '霧の港 第2部'],
    ],
)
def test_japanese_volumes(titles):
    assert places(titles) == [('霧の港', 1), ('霧の港', 2)]


@pytest.mark.parametrize(
    'titles',
    [
        ['La noche del 24', 'Peeping Tom 2', 'Book Due', 'Mi primer libro'],
        ['My 1st Book', 'Atlas, 3 Volume', 'Atlas: 2. Ausgabe', 'Watch Series 3'],
        ['Moor, Band 1-3', 'Moor, Tome 1 à 3', 'Moor: Staffel 1 - 3'],
        ['霧の港 全3巻', '霧の港 1-5巻', '霧の港 3部作'],
        ['Staffel 1 (Trailer): Moor', 'Staffel 2 (Trailer): Heide'],
        ['Moor: Staffel 1 (Trailer)', 'Moor: Staffel 2 (Teaser 1)'],
        ['Trailer 1: Moor', 'Trailer 2: Heide', 'Folge 1', 'Folge 2: Nebel'],
        ['Moor: Staffel 2: Nebel', 'Moor: Miniserie: Teil 2: Nebel'],
    ],
)
def test_standalone(titles):
    assert places(titles) == [None] * len(titles)


def test_a_word_has_one_unit_in_all_languages():
    for row in UNIT_WORDS.values():
        units = ['season', 'episode', 'volume', 'part']
        for unit, words in zip(units, row.split('|'), strict=True):
            for word in words.split():
                assert UNIT_OF_WORD[word.rstrip('*')] == unit
