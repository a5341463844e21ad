"""The tables that `hsal evaluate` prints, from the object of its `--json`."""

from typing import Any

from ..evaluation.intervals import Interval
from .output import as_columns

VARIETY = ('coverage', 'commonest')


def as_text(summary: dict[str, Any], split_at: int | float | None) -> str:
    results, comparison = summary['results'], summary.get('comparison')
    k = comparison['k'] if comparison else 10
    counts = {name: row['count'] for name, row in results['hsal'].items()}
    slices = [name for name in counts if name != 'all' and counts[name]]
    rows = [
        ['', f'HR@{k}', f'MRR@{k}', f'NDCG@{k}', *slices, *VARIETY],
        [
            '(users)',
            '',
            '',
            *(f'{counts[name]:,}' for name in ['all', *slices]),
            '',
            '',
        ],
    ]
    for model, by_slice in results.items():
        values = [by_slice['all'][f'{name}@{k}'] for name in ('hr', 'mrr', 'ndcg')]
        values += [by_slice[name][f'ndcg@{k}'] for name in slices]
        shares = (format(by_slice['all'][f'{name}@{k}'], '.1%') for name in VARIETY)
        rows.append([model, *(f'{value:.4f}' for value in values), *shares])

    target = 'last event' if split_at is None else 'first event after the split'
    against = 'the whole catalogue'
    if 'sampled_negatives' in summary:
        against = f'{summary["sampled_negatives"]:,} SAMPLED negatives'
    training = summary['training']
    lines = [
        f"Each user's {target}, ranked against {against}. Slices show NDCG@{k}.",
        *as_columns(rows),
        f'Coverage: the share of items in any top {k}. Commonest: the share of lists '
        f'with the most listed item.',
        f'Trained for {training["epochs"]:.1f} epochs in {training["seconds"]:.0f} s, '
        f'at {training["targets_per_second"]:,.0f} targets a second.',
    ]
    if comparison:
        lines += ['', *_differences(comparison), '', comparison['verdict']]
    if horizon := summary.get('horizon'):
        lines += ['', *_within_days(horizon), '', horizon['verdict']]
    return '\n'.join(lines) + '\n'


def _differences(comparison: dict[str, Any]) -> list[str]:
    k = comparison['k']
    rows = [['', f'NDCG@{k} less current', '95% interval']]
    for model, by_metric in comparison['differences'].items():
        rows.append([model, *_cells(by_metric[f'ndcg@{k}'], '+.4f')])
    return as_columns(rows)


def _within_days(horizon: dict[str, Any]) -> list[str]:
    k, ours = horizon['k'], next(iter(horizon['hit_rate']))
    interval = '95% interval'
    rows = [['', 'precision', 'hit rate', interval, f'lead of {ours}', interval]]
    for model, rate in horizon['hit_rate'].items():
        lead = ['', ''] if model == ours else _cells(horizon['lead'][model], '+.4f')
        precision = f'{horizon["precision"][model]:.4f}'
        rows.append([model, precision, *_cells(rate, '.4f'), *lead])
    return [
        f'Was any of the top {k} taken within {horizon["logged_days"]:,} day(s)? '
        f'{horizon["users"]:,} users took {horizon["taken"]:,} items.',
        *as_columns(rows),
    ]


def _cells(interval: Interval, form: str) -> list[str]:
    mean, low, high = interval['mean'], interval['low'], interval['high']
    return [f'{mean:{form}}', f'{low:{form}} to {high:{form}}']
