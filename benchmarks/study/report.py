"""Draws the study's tables, and puts them into the pages that have a place for them."""

import re
from pathlib import Path

from . import plan
from .outcome import Outcome
from .rows import Row

PAGES = ('README.md', 'docs/results.md')
PLACE = re.compile(r'(<!-- study: (\S+) -->\n).*?(<!-- end -->)', re.DOTALL)
NAMES = {'paper': '`paper`', 'ml-100k': 'ML-100K', 'ml-1m': 'ML-1M'}
NOT_RUN = 'not run'


def filled_pages(rows: list[Row], root: Path) -> dict[Path, str]:
    """Each page's text, with its tables drawn from `rows`."""
    families = plan.FAMILIES
    tables = {
        'headline': lambda: _headline(rows),
        'logs': lambda: _logs(rows),
        'new-items': lambda: _new_items(rows),
        'games': lambda: _games(rows),
        'families': lambda: _side_by_side(families, rows, _sets(families), 'test'),
        'sampled': lambda: _side_by_side(families, rows, plan.FAMILY_SETS, 'sampled'),
        'trained-out': lambda: _differences(plan.TRAINED_OUT, rows),
        'sequel-term': lambda: _sequel_term(rows),
        'paper-choices': lambda: _differences(plan.PAPER_CHOICES, rows),
    }
    return {
        root / page: PLACE.sub(
            lambda place: f'{place[1]}\n{tables[place[2]]()}\n\n{place[3]}',
            (root / page).read_text(encoding='utf-8'),
        )
        for page in PAGES
    }


def _markdown(head: list[str], body: list[list[str]]) -> str:
    lines = [head, ['---'] * len(head), *body]
    padded = (cells + [''] * (len(head) - len(cells)) for cells in lines)
    return '\n'.join(
        f'| {" | ".join(NAMES.get(x, x) for x in cells)} |' for cells in padded
    )


def _figure(outcome: Outcome | None, ranking: str = 'test', digits: int = 4) -> str:
    if outcome is None:
        return NOT_RUN
    return f'{outcome.metric(ranking):.{digits}f}' + ' †' * outcome.hit_budget


def _interval(ours: Outcome, theirs: Outcome, ranking: str = 'test') -> str:
    mean, low, high = ours.minus(theirs, ranking).values()
    bold = '**' * (low > 0 or high < 0)
    return f'{bold}{mean:+.4f}{bold} [{low:+.4f}, {high:+.4f}]'


def _sets(grid: plan.Grid) -> list[str]:
    return list(next(iter(grid.values())))


def _outcomes(grid: plan.Grid, data: str, rows: list[Row]) -> dict[str, Outcome | None]:
    """The outcomes on one data set, by the labels of their arms."""
    arms = {label: line[data] for label, line in grid.items() if data in line}
    return {label: Outcome.of(arm, rows) for label, arm in arms.items()}


def _figures(
    outcomes: dict[str, Outcome | None], labels: list[str], digits: int
) -> list[str]:
    return [
        _figure(outcomes[x], digits=digits) if x in outcomes else '' for x in labels
    ]


def _headline(rows: list[Row]) -> str:
    models, body = ['default', 'rules', 'pctm_words', 'SASRec'], []
    for log in ('amazon-books', 'goodbooks', 'goodbooks by time', 'ml-1m'):
        outcomes = _outcomes(plan.FAMILIES, log, rows) | _outcomes(plan.LOGS, log, rows)
        body.append([log, *_figures(outcomes, models, 3)])
    return _markdown(['', *models], body)


def _logs(rows: list[Row]) -> str:
    models, body = list(plan.LOGS), []
    for log in _sets(plan.LOGS):
        outcomes = _outcomes(plan.LOGS, log, rows)
        cells = _figures(outcomes, models, 4)
        if all(outcomes.values()):
            ours = outcomes['default']
            best = max(filter(None, map(outcomes.get, models[2:])), key=Outcome.metric)
            cells += [_interval(ours, best), f'{ours.training("cpu_seconds"):,.0f}']
        body.append([log, *cells])
    return _markdown(['Data', *models, 'Lead over the best', 'Seconds'], body)


def _games(rows: list[Row]) -> str:
    outcomes = _outcomes(plan.LOGS, plan.GAMES, rows)
    cells = [_figure(x, 'sampled', 3) for x in outcomes.values()]
    return _markdown(['Data', *outcomes], [[plan.GAMES, *cells]])


def _new_items(rows: list[Row]) -> str:
    models, body = ['default', 'pctm_words'], []
    for log in (f'{name} by time' for name in plan.SPARSE_SETS):
        group = [_outcomes(plan.LOGS, log, rows)[model] for model in models]
        cells = [NOT_RUN]
        if all(group):
            cells = [f'{x.metric(targets="new"):.4f}' for x in group]
            cells += [_figure(x, 'among_new', 3) for x in group]
        body.append([log, *cells])
    ways = ('Among all', 'Among new')
    return _markdown(['Data', *(f'{a}: {b}' for a in ways for b in models)], body)


def _side_by_side(
    grid: plan.Grid, rows: list[Row], sets: list[str], ranking: str
) -> str:
    """A column a data set. Bold figures differ from the first line beyond chance."""
    columns = []
    for data in sets:
        first, *others = _outcomes(grid, data, rows).values()
        columns.append([_figure(first, ranking, 3)])
        for other in others:
            is_bold = first and other and '**' in _interval(other, first, ranking)
            figure = _figure(other, ranking, 3)
            columns[-1].append(f'**{figure}**' if is_bold else figure)
    return _markdown(['Model', *sets], [[*line] for line in zip(grid, *columns)])


def _differences(grid: plan.Grid, rows: list[Row]) -> str:
    """A line for each arm, with its differences from the first on its data set."""
    body = []
    for data in _sets(grid):
        (label, first), *others = _outcomes(grid, data, rows).items()
        body.append([data, label, _figure(first)])
        for label, other in others:
            body.append(['', label, _figure(other)])
            if first and other:
                body[-1] += [_interval(other, first, x) for x in ('test', 'val')]
    return _markdown(['Data', 'Model', 'NDCG@10', 'Difference', 'On validation'], body)


def _sequel_term(rows: list[Row]) -> str:
    grid, body = plan.SEQUEL_TERM, []
    for data in _sets(grid):
        without, with_ = _outcomes(grid, data, rows).values()
        cells = [NOT_RUN]
        if without and with_:
            cells = [f'{with_.stay_share:.1%}', _figure(without), _figure(with_)]
            cells.append(_interval(with_, without))
        body.append([data, *cells])
    return _markdown(['Data', 'Steps in a series', *grid, 'Gain'], body)
