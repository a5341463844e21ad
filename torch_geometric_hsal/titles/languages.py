"""The words with which titles number seasons, episodes, volumes and parts."""

# ruff: noqa: RUF001

#: The words for a season | an episode | a volume | a part, in lower case. A star marks
#: a word that often stands before a number for other reasons.
UNIT_WORDS = {
    'English': 'season series* collection* | episode ep chapter chap ch* | book bk '
    'volume vol v* issue | part pt',
    'Czech': 'řada sezóna sezona série* | epizoda díl kapitola | svazek sv* kniha | '
    'část',
    'Danish': 'sæson | afsnit episode kapitel | bind* bog* | del*',
    'Dutch': 'seizoen collectie* | aflevering afl hoofdstuk | boek | deel',
    'Finnish': 'kausi tuotantokausi | jakso luku | kirja nide | osa*',
    'French': 'saison collection* | épisode episode ép chapitre | tome t* livre volume '
    '| partie',
    'German': 'staffel ausgabe* kollektion* | folge episode kapitel | band bd buch '
    'heft | teil',
    'Greek': 'σεζόν κύκλος | επεισόδιο κεφάλαιο | τόμος βιβλίο | μέρος',
    'Hungarian': 'évad | epizód rész fejezet | kötet könyv |',
    'Italian': 'stagione collezione* | episodio puntata capitolo | libro tomo volume | '
    'parte',
    'Japanese': 'シーズン シリーズ* 期 | エピソード 話 章 | 巻 | パート 部',
    'Norwegian': 'sesong | episode kapittel | bind* bok | del*',
    'Polish': 'sezon | odcinek odc rozdział | tom* t* księga | część cz',
    'Portuguese': 'temporada coleção* | episódio capítulo | livro tomo volume | parte',
    'Romanian': 'sezonul | episodul capitolul | volumul cartea | partea',
    'Russian': 'сезон | серия эпизод глава | том т* книга кн выпуск | часть ч*',
    'Spanish': 'temporada colección* | episodio capítulo capitulo | libro tomo volumen '
    '| parte',
    'Swedish': 'säsong | avsnitt kapitel | bok band volym | del*',
    'Turkish': 'sezon | bölüm | cilt kitap | kısım',
    'Ukrainian': 'сезон | серія епізод розділ | том книга | частина',
}
#: One, two, three | first, second, third | the endings that those may have.
NUMBER_WORDS = {
    'English': 'one two three four five six seven eight nine ten eleven twelve '
    'thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty | first '
    'second third fourth fifth sixth seventh eighth ninth tenth |',
    'Dutch': 'een twee drie vier vijf zes | eerste tweede derde vierde vijfde zesde |',
    'French': 'un deux trois quatre cinq six | premi deuxi troisi quatri cinqui sixi | '
    'er ère ème',
    'German': 'eins zwei drei vier fünf sechs sieben acht neun zehn | erst zweit dritt '
    'viert fünft sechst siebt acht neunt zehnt | e er es',
    'Italian': 'uno due tre quattro cinque sei | prim second terz quart quint sest '
    '| o a',
    'Portuguese': 'um dois três quatro cinco seis | primeir segund terceir quart quint '
    'sext | o a',
    'Russian': '| перв втор трет четверт пят шест | ый ой ий ая ья',
    'Spanish': 'uno dos tres cuatro cinco seis | primer segund tercer cuart quint sext '
    '| o a',
}


def _any_of(words: str) -> str:
    """A pattern for any of these words, in which `_` is a space."""
    return f'(?:{"|".join(sorted(words.split(), reverse=True)).replace("_", " ")})'


#: What stands for a show's only season.
MINISERIES = _any_of(
    'limited_series miniseries mini-series minisérie miniserie minisarja mini-série '
    'série_limitée μίνι_σειρά minisorozat リミテッドシリーズ ミニシリーズ miniserial '
    'serial_limitowany minissérie мини-сериал serie_limitada mini_dizi мінісеріал '
    'міні-серіал'
)
#: What a streaming service lists beside the episodes.
PREVIEW = _any_of(
    'trailer teaser clip recap bande-annonce vorschau rückblick 予告編 ティーザー '
    'zwiastun трейлер тизер tráiler avance fragman'
)
#: What marks a name as that of a series.
SERIES = _any_of(
    'series trilogy quartet saga cycle chronicles mysteries reeks serie trilogie série '
    'chroniques reihe zyklus chroniken trilogia cronache シリーズ cykl seria trylogia '
    'crônicas цикл трилогия trilogía crónicas'
)
#: What marks it as that of a book club or a publisher's line.
IMPRINT = _any_of(
    'book_club reading_group pick picks classics masterworks library edition editions '
    'press publishing paperbacks penguin harlequin silhouette mills_&_boon '
    'love_inspired edice boekenclub bibliotheek club_de_lecture bibliothèque '
    'classiques éditions folio poche buchclub lesekreis bibliothek klassiker '
    'taschenbuch taschenbücher verlag biblioteca classici collana edizioni 文庫 新書 '
    'コミックス biblioteka clube_do_livro clássicos coleção библиотека классика '
    'club_de_lectura clásicos colección ediciones bokklubb'
)
#: What describes a book, where a series might be named.
GENRE = _any_of(
    'novel graphic_novel novella memoir manga biography mystery romance thriller roman '
    'krimi kriminalroman romanzo novela'
)
EDITION = _any_of(
    'edition abridged unabridged illustrated classics paperback hardcover large_print '
    'kindle ebook audiobook édition broché ausgabe gekürzt ungekürzt hörbuch edizione '
    'edição edición'
)
#: What else a shop may add to the name of a series.
FILLER = _any_of(
    'story stories tale adventure file book crime cozy detective inspector di dci '
    'ein eine kommissar une enquête commissaire una'
)
#: Words that say nothing of a subject, beside those of one or two letters.
STOP = _any_of('the and for with from you your novel roman der die das und les des une')
#: What joins `Book 2` to the name of its series.
OF = _any_of('of in af van de du des sur der von di della av da do')
#: What says that a box holds a whole series.
COMPLETE = _any_of(
    'box_set boxed_set boxset complete entire intégrale complète gesamtausgabe '
    'komplette completa integrale'
)
#: What else a box set adds to the name of its series, and irregular plurals.
BOX = _any_of(
    'box set omnibus bundle coffret sammelband schuber bände bücher cofanetto volumi '
    'libri estuche collection trilogy trilogie trilogia trilogía'
)
