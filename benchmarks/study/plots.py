"""The report's plots."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import plan
from .outcome import Outcome
from .rows import Row
from .tables import NAMES


def _gain(data: str, rows: list[Row]) -> tuple[float, float, float, float] | None:
    """The share of steps in a series, the gain, and its reach down and up."""
    without, with_ = (Outcome.of(line[data], rows) for line in plan.WORTH.values())
    if not (without and with_):
        return None
    mean, low, high = with_.minus(without).values()
    return with_.stay_share, mean, mean - low, high - mean


def _draw(axes: Axes, sets: list[str], rows: list[Row], label: str, form: str) -> None:
    if points := [point for data in sets if (point := _gain(data, rows))]:
        share, gain, *reach = zip(*points)
        axes.errorbar(share, gain, reach, fmt=form, capsize=3, label=label)


def worth(rows: list[Row]) -> Figure:
    """The gain from knowing the series, against how often users stay in one."""
    figure = Figure(figsize=(7, 4), layout='constrained')
    axes = figure.subplots()
    for size, logs in plan.STAYING.items():
        label = f'synthetic, {plan.NUM_EVENTS // size} events an item'
        _draw(axes, list(logs), rows, label, '.-')
    for data, marker in zip(plan.FAMILY_SETS, 'Ds^'):
        _draw(axes, [data], rows, NAMES.get(data, data), marker)
    axes.axhline(0, color='black', linewidth=0.8)
    axes.set(
        xlabel='Share of steps that stay in a series',
        ylabel='Gain in test NDCG@10, with 95% interval',
        title='The plain model, with series against without',
    )
    axes.xaxis.set_major_formatter('{x:.0%}')
    axes.grid(alpha=0.3)
    if axes.containers:
        axes.legend()
    return figure


def curves(rows: list[Row]) -> Figure:
    """How each trained family's validation rises with time, for its first seed."""
    figure = Figure(figsize=(10, 3.4), layout='constrained')
    lines = {}
    for data, axes in zip(plan.FAMILY_SETS, figure.subplots(1, 3, sharey=True)):
        for color, model in enumerate(['timeline', 'paper', 'SASRec', 'LightGCN']):
            if outcome := Outcome.of(plan.FAMILIES[model][data], rows):
                curve = zip(*outcome.runs[0]['training']['curve'])
                (lines[model],) = axes.plot(*curve, f'C{color}.-')
        axes.set(title=NAMES.get(data, data), xlabel='Seconds on one core')
        axes.set_xlim(0, 1.05 * plan.SECONDS[data])
        axes.grid(alpha=0.3)
    figure.axes[0].set(ylabel='Validation NDCG@10', ylim=(0, None))
    labels = [NAMES.get(model, model).strip('`') for model in lines]
    figure.legend(lines.values(), labels, loc='outside right upper')
    return figure
