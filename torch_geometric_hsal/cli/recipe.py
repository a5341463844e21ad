"""How `fit` read its files, kept in the model so that later exports are read alike."""

from argparse import Namespace
from dataclasses import asdict, dataclass, field, fields

from ..recommender import Recommender
from .file_options import LOG, Options, input_options
from .inputs import Inputs

_KEY = 'hsal_command'


@dataclass(frozen=True)
class Recipe:
    options: Options = field(default_factory=dict)
    item_heading: str | None = None
    has_items_file: bool = False

    @classmethod
    def of_files(cls, args: Namespace, inputs: Inputs) -> 'Recipe':
        # One day's export cannot show these two, so the long log answers for it.
        report, found = inputs.events.attrs['report'], {}
        if report['order'] in ('oldest-first', 'newest-first'):
            found['order'] = report['order']
        if report['date_order']:
            found['date_order'] = report['date_order']
        options = found | input_options(args)
        options.pop('min_count', None)  # It would drop nearly all of a short export.
        return cls(options, inputs.columns['item'], args.items is not None)

    @classmethod
    def of_model(cls, model: Recommender) -> 'Recipe':
        """Keys that a newer release or the user added are left alone."""
        stored = model.metadata.get(_KEY, {})
        if not isinstance(stored, dict):
            raise ValueError(f"the model's metadata has no dict under {_KEY!r}")
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def keep_in(self, model: Recommender) -> None:
        model.metadata[_KEY] = asdict(self)

    def options_for(self, args: Namespace) -> Options:
        """The kept options, under those that `args` has."""
        kept = self.options
        if self.has_items_file != (args.items is not None):
            # The items' columns were those of another kind of file.
            kept = LOG.pick(kept)
        return kept | input_options(args)
