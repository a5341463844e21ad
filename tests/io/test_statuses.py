import pytest

from torch_geometric_hsal.io import read_events, read_items


def log(heading, *cells):
    rows = [f'ann,i{n},2024-01-0{n + 1},"{cell}"\n' for n, cell in enumerate(cells)]
    return f'user,item,date,{heading}\n' + ''.join(rows)


@pytest.mark.parametrize(
    ('heading', 'event', 'other'),
    [
        ('Status', 'returned', 'Cancelled'),
        ('Status', 'not cancelled', 'CANCELED - by customer'),
        ('Status', 'failed', 'storniert'),
        ('order_state', 'refund requested', 'wc-refunded'),
        ('Financial Status', 'partially_refunded', 'refunded'),
        ('Financial Status', 'Refunded (partial)', 'voided'),
        ('Payment Status', 'non-refundable', 'Failed'),
        ('Refund Status', 'cancelled', 'refunded'),
        ('Exclusive Shelf', 'currently-reading', 'to-read'),
        ('Library Status', 'did-not-finish', 'Want to Read'),
        ('my_status', 'Dropped', 'Plan to Watch'),
        ('Event Type', 'view', 'add_to_wishlist'),
        ('Transaction Type', 'Return', 'Refund'),
        ('Type', 'Trailer Park', 'Trailer'),
        ('Supplemental Video Type', '', 'HOOK'),
        ('Supplemental Video Type', 'N/A', 'TEASER_TRAILER'),
        ('is_refunded', 'false', 'TRUE'),
        ('Cancelled', '0', '1.0'),
        ('Cancelled at', '', '2024-02-01 10:00'),
        *[('Quantity', '-', x) for x in ('-2', '-0,5', '\u22121', '(2)', '2-')],
        ('Lineitem quantity', '', '-1'),
    ],
)
def test_marked_rows_are_left_out_unless_asked_for(write, heading, event, other):
    path = write(log(heading, event, other))
    with pytest.warns(UserWarning, match=r'left out 1 row.*no events.*--keep'):
        events = read_events(path, time='date')
    assert events['item'].tolist() == ['i0']
    assert events.attrs['report']['dropped'] == {f'no event ({heading}={other})': 1}
    asked = read_events(path, time='date', keep={heading: [event, other]})
    assert asked['item'].tolist() == ['i0', 'i1']


@pytest.mark.parametrize(
    'column',
    [
        ('Subscription Status', 'active', 'cancelled'),
        ('Return Status', '', 'cancelled'),
        ('Status', 'Returning Series', 'Canceled'),
        ('Product Type', 'Trailer', 'Sample'),
        ('Review', 'cancelled', 'to-read'),
        ('Stock Quantity', '-1', '0'),
        ('Refunded Amount', '0', '1'),
    ],
)
@pytest.mark.filterwarnings('error')
def test_what_is_not_said_of_the_event_drops_nothing(write, column):
    assert len(read_events(write(log(*column)))) == 2


def test_keep_asks_only_for_the_marks_that_it_names(write):
    path = write('user,item,status,qty\na,1,paid,1\na,2,paid,-1\na,3,refunded,-1\n')
    with pytest.warns(UserWarning):
        assert read_events(path, keep='user=a')['item'].tolist() == ['1']
        assert read_events(path, keep='status=paid')['item'].tolist() == ['1']
    assert read_events(path, keep='status=refunded')['item'].tolist() == ['3']


def test_named_columns_are_taken_for_what_they_are_named(write):
    path = write('user,Event,Deed\nann,Preview,buy\nann,Gala,refund\n')
    with pytest.warns(UserWarning):
        events = read_events(path, item='event', kind='deed')
    assert events['item'].tolist() == ['Preview']


def test_only_a_later_export_may_have_no_event(write):
    path = write(log('Status', 'refunded'))
    with pytest.raises(ValueError, match=r'no rows are left.*Status=refunded'):
        read_events(path)
    with pytest.warns(UserWarning):
        assert read_events(path, earlier_columns={}, min_count=2).empty


def test_a_logs_trailers_are_no_items(write):
    path = write(log('Type', 'film', 'trailer', 'refund'))
    assert read_items(path)['item'].tolist() == ['i0', 'i2']
