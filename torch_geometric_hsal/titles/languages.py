"""The words with which titles number seasons, episodes, volumes and parts."""

# ruff: noqa: RUF001

from typing import NamedTuple


class Language(NamedTuple):
    """One language's words, in lower case and with spaces between them.

    Attributes:
        season, episode, volume, part: Each goes with a number. A star marks a word
            that often stands before a number for other reasons.
        miniseries: What stands for the only season. `_` is a space.
        preview: What a streaming service lists beside the episodes.
        series: Words that mark a name as that of a series.
        imprint: Words that mark it as that of a book club or a publisher's line.
        genre, edition: What describes a book, where a series might be named.
        of: What joins `Book 2` to the name of its series.
        cardinals: One, two, three and so on.
        ordinals: First, second, third and so on, with or without the `endings`.
    """

    season: str
    episode: str
    volume: str
    part: str
    miniseries: str = ''
    preview: str = ''
    series: str = ''
    imprint: str = ''
    genre: str = ''
    edition: str = ''
    of: str = ''
    cardinals: str = ''
    ordinals: str = ''
    endings: str = ''


LANGUAGES = {
    'English': Language(
        season='season series* collection*',
        episode='episode ep chapter',
        volume='book bk volume vol v* issue',
        part='part pt',
        miniseries='limited_series miniseries mini-series',
        preview='trailer teaser clip recap',
        series='series trilogy quartet saga cycle chronicles mysteries',
        imprint='book_club reading_group pick picks classics masterworks library '
        'edition editions press publishing paperbacks penguin harlequin silhouette '
        'mills_&_boon love_inspired',
        genre='novel graphic_novel novella memoir manga biography mystery romance '
        'thriller',
        edition='edition abridged unabridged illustrated classics paperback hardcover '
        'large_print kindle ebook audiobook',
        of='of in',
        cardinals='one two three four five six seven eight nine ten eleven twelve '
        'thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty',
        ordinals='first second third fourth fifth sixth seventh eighth ninth tenth',
    ),
    'Czech': Language(
        season='řada sezóna sezona série*',
        episode='epizoda díl kapitola',
        volume='svazek sv* kniha',
        part='část',
        miniseries='minisérie',
        imprint='edice',
    ),
    'Danish': Language(
        season='sæson',
        episode='afsnit episode kapitel',
        volume='bind* bog*',
        part='del*',
        miniseries='miniserie',
        of='af',
    ),
    'Dutch': Language(
        season='seizoen collectie*',
        episode='aflevering afl hoofdstuk',
        volume='boek',
        part='deel',
        miniseries='miniserie',
        series='reeks serie trilogie',
        imprint='boekenclub bibliotheek',
        of='van',
        cardinals='een twee drie vier vijf zes',
        ordinals='eerste tweede derde vierde vijfde zesde',
    ),
    'Finnish': Language(
        season='kausi tuotantokausi',
        episode='jakso luku',
        volume='kirja nide',
        part='osa*',
        miniseries='minisarja',
    ),
    'French': Language(
        season='saison collection*',
        episode='épisode episode ép chapitre',
        volume='tome t* livre volume',
        part='partie',
        miniseries='mini-série minisérie série_limitée',
        preview='bande-annonce',
        series='série trilogie chroniques',
        imprint='club_de_lecture bibliothèque classiques éditions folio poche',
        genre='roman',
        edition='édition broché',
        of='de du des sur',
        cardinals='un deux trois quatre cinq six',
        ordinals='premi deuxi troisi quatri cinqui sixi',
        endings='er ère ème',
    ),
    'German': Language(
        season='staffel ausgabe* kollektion*',
        episode='folge episode kapitel',
        volume='band bd buch heft',
        part='teil',
        miniseries='miniserie',
        preview='vorschau rückblick',
        series='reihe serie trilogie zyklus chroniken',
        imprint='buchclub lesekreis bibliothek klassiker taschenbuch taschenbücher '
        'verlag',
        genre='roman krimi kriminalroman',
        edition='ausgabe gekürzt ungekürzt hörbuch',
        of='der des von',
        cardinals='eins zwei drei vier fünf sechs sieben acht neun zehn',
        ordinals='erst zweit dritt viert fünft sechst siebt acht neunt zehnt',
        endings='e er es',
    ),
    'Greek': Language(
        season='σεζόν κύκλος',
        episode='επεισόδιο κεφάλαιο',
        volume='τόμος βιβλίο',
        part='μέρος',
        miniseries='μίνι_σειρά',
    ),
    'Hungarian': Language(
        season='évad',
        episode='epizód rész fejezet',
        volume='kötet könyv',
        part='',
        miniseries='minisorozat',
    ),
    'Italian': Language(
        season='stagione collezione*',
        episode='episodio puntata capitolo',
        volume='libro tomo volume',
        part='parte',
        miniseries='miniserie',
        series='serie trilogia cronache',
        imprint='biblioteca classici collana edizioni',
        genre='romanzo',
        edition='edizione',
        of='di della',
        cardinals='uno due tre quattro cinque sei',
        ordinals='prim second terz quart quint sest',
        endings='o a',
    ),
    'Japanese': Language(
        season='シーズン シリーズ* 期',
        episode='エピソード 話 章',
        volume='巻',
        part='パート 部',
        miniseries='リミテッドシリーズ ミニシリーズ',
        preview='予告編 ティーザー',
        series='シリーズ',
        imprint='文庫 新書 コミックス',
    ),
    'Norwegian': Language(
        season='sesong',
        episode='episode kapittel',
        volume='bind* bok',
        part='del*',
        miniseries='miniserie',
        of='av',
    ),
    'Polish': Language(
        season='sezon',
        episode='odcinek odc rozdział',
        volume='tom* t* księga',
        part='część cz',
        miniseries='miniserial serial_limitowany',
        preview='zwiastun',
        series='cykl seria trylogia',
        imprint='biblioteka',
    ),
    'Portuguese': Language(
        season='temporada coleção*',
        episode='episódio capítulo',
        volume='livro tomo volume',
        part='parte',
        miniseries='minissérie',
        series='série trilogia crônicas',
        imprint='clube_do_livro biblioteca clássicos coleção',
        edition='edição',
        of='de da do',
        cardinals='um dois três quatro cinco seis',
        ordinals='primeir segund terceir quart quint sext',
        endings='o a',
    ),
    'Romanian': Language(
        season='sezonul',
        episode='episodul capitolul',
        volume='volumul cartea',
        part='partea',
        miniseries='miniserie miniserial',
    ),
    'Russian': Language(
        season='сезон',
        episode='серия эпизод глава',
        volume='том т* книга кн выпуск',
        part='часть ч*',
        miniseries='мини-сериал',
        preview='трейлер тизер',
        series='цикл трилогия',
        imprint='библиотека классика',
        ordinals='перв втор трет четверт пят шест',
        endings='ый ой ий ая ья',
    ),
    'Spanish': Language(
        season='temporada colección*',
        episode='episodio capítulo capitulo',
        volume='libro tomo volumen',
        part='parte',
        miniseries='miniserie serie_limitada',
        preview='tráiler avance',
        series='serie trilogía crónicas',
        imprint='club_de_lectura biblioteca clásicos colección ediciones',
        genre='novela',
        edition='edición',
        of='de',
        cardinals='uno dos tres cuatro cinco seis',
        ordinals='primer segund tercer cuart quint sext',
        endings='o a',
    ),
    'Swedish': Language(
        season='säsong',
        episode='avsnitt kapitel',
        volume='bok band volym',
        part='del*',
        miniseries='miniserie',
        imprint='bokklubb',
        of='av',
    ),
    'Turkish': Language(
        season='sezon',
        episode='bölüm',
        volume='cilt kitap',
        part='kısım',
        miniseries='mini_dizi',
        preview='fragman',
    ),
    'Ukrainian': Language(
        season='сезон',
        episode='серія епізод розділ',
        volume='том книга',
        part='частина',
        miniseries='мінісеріал міні-серіал',
    ),
}


def any_of(column: str) -> str:
    """Returns a pattern for one column's words, in all languages."""
    words = {w for row in LANGUAGES.values() for w in getattr(row, column).split()}
    return f'(?:{"|".join(sorted(words)).replace("_", " ")})'
