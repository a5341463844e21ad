"""Python, the command and the server have the options of the one model."""

import inspect
import re

import numpy as np
import pytest

from torch_geometric_hsal import Recommender
from torch_geometric_hsal._options import RecommendOptions, SimilarOptions
from torch_geometric_hsal.cli.entry import make_parser
from torch_geometric_hsal.server.schemas import RecommendRequest, SimilarRequest


def without(mapping, *names):
    return {name: x for name, x in mapping.items() if name not in names}


@pytest.mark.parametrize(
    ('name', 'options', 'over_http'),
    [
        ('recommend', RecommendOptions, RecommendRequest(user='u')),
        ('similar', SimilarOptions, SimilarRequest(item='i')),
    ],
)
def test_names_and_defaults_agree(name, options, over_http):
    defaults, method = dict(options()), getattr(Recommender, name)
    in_python = {k: x.default for k, x in inspect.signature(method).parameters.items()}
    assert without(in_python, 'self', 'users', 'history', 'items') == defaults
    documented = re.findall(
        r'^ +(\w+): .*?\(default: :obj:`(.*?)`', method.__doc__, re.M | re.S
    )
    assert dict(documented) == {
        k: repr(x) for k, x in without(in_python, 'self').items()
    }

    flags = vars(make_parser().parse_args([name, __file__, '--all']))
    assert defaults.items() <= flags.items()
    in_server = without(dict(over_http), 'user', 'history', 'item')
    assert in_server == without(defaults, 'min_support')


def test_numpys_numbers_are_taken():
    given = {'k': np.int32(3), 'novelty': np.float32(0.5), 'skip_unbegun': np.False_}
    options = RecommendOptions.from_arguments(given)
    assert (options.k, options.novelty, options.skip_unbegun) == (3, 0.5, False)


@pytest.mark.parametrize('name', ['k', 'max_per_series', 'min_support', 'novelty'])
@pytest.mark.parametrize('value', [True, '1', -1])
def test_python_takes_no_other_type_for_a_number(name, value):
    with pytest.raises(ValueError, match=f"'{name}' must be .*, got {value!r}"):
        RecommendOptions.from_arguments({name: value})
