"""How `fit` read its files, kept in the model so that later exports are read alike."""

from argparse import Namespace
from dataclasses import asdict, dataclass, field, fields

from .._bounds import check_bounds
from ..recommender import Recommender
from .file_options import LOG, Options, input_options
from .input_files import Earlier, Inputs

_KEY = 'hsal_command'


@dataclass(frozen=True)
class Recipe:
    """What a model's metadata says about its files.

    Attributes:
        options: The options given to `fit`, and what it found out about the dates.
        item_heading: The heading of the log's items.
        has_items_file: Whether `fit` was given `--items`.
        columns: The log's heading for each role, if they were recorded.
        item_columns: The same for the table of items.
        groups_are_namesakes: Whether the items' groups come from the column that
            tells the log's namesakes apart.
    """

    options: Options = field(default_factory=dict)
    item_heading: str | None = None
    has_items_file: bool = False
    columns: dict[str, str] | None = None
    item_columns: dict[str, str] = field(default_factory=dict)
    groups_are_namesakes: bool = False

    @classmethod
    def of_files(cls, args: Namespace, inputs: Inputs) -> 'Recipe':
        # A short export may not show the order of rows or of dates, so record both.
        report, found = inputs.events.attrs['report'], {}
        if report['order'] in ('oldest-first', 'newest-first'):
            found['order'] = report['order']
        if report['date_order']:
            found['date_order'] = report['date_order']
        options = found | input_options(args)
        options.pop('min_count', None)  # It would drop nearly all of a short export.
        columns, has_file = inputs.columns, args.items is not None
        described = (
            {} if inputs.items is None else inputs.items.attrs['report']['columns']
        )
        are_namesakes = not has_file and described.get('group', '') == columns.get(
            'namesakes'
        )
        return cls(
            options, columns['item'], has_file, columns, described, are_namesakes
        )

    @classmethod
    def of_model(cls, model: Recommender) -> 'Recipe':
        """Reads the recipe, and ignores keys that are not its own."""
        stored = model.metadata.get(_KEY, {})
        if not isinstance(stored, dict):
            raise ValueError(f"the model's metadata has no dict under {_KEY!r}")
        recipe = cls(
            **{f.name: stored[f.name] for f in fields(cls) if f.name in stored}
        )
        try:
            check_bounds(recipe)
        except ValueError as error:
            raise ValueError(f"in the model's metadata {_KEY!r}, {error}") from None
        return recipe

    def keep_in(self, model: Recommender) -> None:
        model.metadata[_KEY] = model.metadata.get(_KEY, {}) | asdict(self)

    def options_for(self, args: Namespace) -> Options:
        """The recorded options, overridden by those in `args`."""
        kept = self.options
        if self.has_items_file != (args.items is not None):
            # The items' columns were those of another kind of file.
            kept = LOG.pick(kept)
        return kept | input_options(args)

    def earlier_for(self, args: Namespace, model: Recommender) -> Earlier:
        """What the readers need to give known events their known ids and times."""
        items = model.items
        if not self.groups_are_namesakes:
            items = items.filter(['item', 'namesake'])
        is_same_kind = self.has_items_file == (args.items is not None)
        return Earlier(
            columns=self.columns,
            item_columns=self.item_columns if is_same_kind else None,
            items=items,
            # Without recorded headings, only the events show which columns were read.
            events=model.events if self.columns is None else None,
            reader_options=model.reader_options,
        )
