"""Exports with the columns and habits of the programs that write them."""

import pytest

from torch_geometric_hsal.io import read_events, read_items

NETFLIX = """\
Profile Name,Start Time,Duration,Title,Supplemental Video Type
Ann,2021-03-14 21:09:26,00:45:10,Dark: Season 2: Lost and Found (Episode 5),
Ann,2021-03-14 20:09:26,00:06:07,Season 2 Trailer: Dark,TRAILER
Ann,2021-03-13 20:09:26,01:02:07,Dark: Season 2: The Travelers (Episode 4),
Bo,2021-03-15 20:09:26,00:05:00,Unorthodox: Limited Series: Part 1 (Episode 1),
Bo,2021-03-11 20:09:26,00:04:59,Lupin: Part 1: Chapter 2 (Episode 2),
"""
GOODREADS = '''\
Book Id,Title,Author,ISBN,My Rating,Date Read,Date Added,Exclusive Shelf,My Review
4,"Mort (Discworld, #4)",Terry Pratchett,"=""0061020680""",0,,2021/03/20,to-read,
3,"Equal Rites (Discworld, #3)",Terry Pratchett,"=""""",4,2021/03/14,2021/03/01,read,
2,"Fan (Discworld, #2)",Terry Pratchett,"=""0061020702""",5,2021/03/14,2021/02/01,read,
9,Hamlet,William Shakespeare,"=""0521618746""",3,2020/02/02,2020/01/05,read,"A ""hit"""
'''
ORDERS = """\
Name,Email,Financial Status,Paid at,Created at,Lineitem name,Id
#1003,ann@example.com,paid,,2021-03-14 10:09:20 -0400,"Bleach, Vol. 2",4001
#1002,bo@example.com,refunded,,2021-03-13 10:09:20 -0500,"Bleach, Vol. 1",4000
#1001,ann@example.com,paid,,2021-03-12 10:09:20 -0500,"Bleach, Vol. 1",3999
"""
LOANS = """\
Stadtbücherei
Printed 01.04.2021

Card Number;Item ID;Bib ID;Title;Author;Date Due;Checkout Date
0012;3001;41;Bleach. Vol. 2 / Tite Kubo;Kubo, Tite.;04.04.2021;14.03.2021
0012;3002;40;Bleach. Vol. 1 /;Kubo, Tite.;04.04.2021;14.03.2021
;;;;;;
0013;3003;77;Les Misérables /;Hugo, Victor, 1802-1885.;23.03.2021;02.03.2021
0013;3004;40;Bleach. Vol. 1 /;Kubo, Tite.;23.03.2021;02.03.2021
"""


def places(events, path):
    items = read_items(path).set_index('item').loc[events['item']]
    return [
        *zip(events['user'], items['series'].fillna(''), items['position'].fillna(0))
    ]


def test_netflix_viewing_activity(write):
    path = write(NETFLIX)
    events = read_events(path, keep='Supplemental Video Type=', at_least='Duration=300')
    assert places(events, path) == [
        ('Ann', 'Dark', 2.004),
        ('Ann', 'Dark', 2.005),
        ('Bo', 'Unorthodox', 1.001),
    ]


def test_goodreads_library(write):
    path = write(GOODREADS)
    with pytest.raises(ValueError, match=r"--user\) \('' if all rows are one person's"):
        read_events(path)
    options = {'user': '', 'keep': 'Exclusive Shelf=read'}
    assert places(read_events(path, **options), path) == [
        ('me', '', 0),
        ('me', 'Discworld', 2),
        ('me', 'Discworld', 3),
    ]
    with pytest.warns(UserWarning, match="empty 'ISBN', first row 3"):
        events = read_events(path, item='ISBN', **options)
    assert events['item'].tolist() == ['0521618746', '0061020702']


def test_shop_orders(write):
    path = write(ORDERS)
    events = read_events(path, drop='Financial Status=refunded')
    assert places(events, path) == [('ann@example.com', 'Bleach', n) for n in (1, 2)]
    assert events['time'].tolist() == [1615561760, 1615730960]


def test_library_loans(write):
    path = write(LOANS.encode('cp1252'))
    events = read_events(path)
    assert events['item'].tolist() == ['40', '77', '40', '41']
    assert places(events, path) == [
        ('0013', 'Bleach', 1),
        ('0013', '', 0),
        ('0012', 'Bleach', 1),
        ('0012', 'Bleach', 2),
    ]
