from checks import threads
from shop import tables, untrained
from torch.testing import assert_close


def test_two_threads_train_what_one_does():
    tables_of = []
    for count in (1, 2, 2):
        with threads(count):
            model = untrained().fit(*tables(), max_steps=4, precision='64-true')
        tables_of.append(model.network.table)
    assert_close(tables_of[0], tables_of[1], atol=1e-5, rtol=0)
    assert tables_of[1].equal(tables_of[2])
