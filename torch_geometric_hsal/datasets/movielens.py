import os
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from .published import PublishedDataset, Transform, fetch

_RAW_FILES = {
    '100k': ['u.data', 'u.item'],
    '1m': ['ratings.dat', 'movies.dat'],
    'latest-small': ['ratings.csv', 'movies.csv'],
}


class MovieLens(PublishedDataset):
    """The `MovieLens <https://grouplens.org/datasets/movielens/>`_ film ratings.

    Every rating is an event, and the series are the numbered films among the
    titles. GroupLens sets the terms of use.

    Args:
        root: The folder to keep the data sets in, each in a folder of its own.
        name: ``'100k'``, ``'1m'`` or ``'latest-small'``, in any case and with or
            without ``'ml-'`` in front.
        transform: Changes the graph at every access.
        pre_transform: Changes the graph once, when the data set is loaded.
        force_reload: Whether to read the raw files again.
        features: Whether to keep the ratings, as ``edge_attr`` and the column
            ``rating``, and the genres, as ``x`` and ``tags``. ``'100k'`` has no genres.

    Attributes:
        events: The event log, with the publisher's ids.
        items: The catalogue, with ``title``, ``series`` and ``position``.
        ids: The maps between the publisher's ids and the graph's indices.

    Example:
        >>> dataset = MovieLens('data/movielens', '1m')  # doctest: +SKIP
        >>> data = dataset[0]  # doctest: +SKIP
    """

    url = 'https://files.grouplens.org/datasets/movielens'

    def __init__(
        self,
        root: str | os.PathLike[str],
        name: str,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        force_reload: bool = False,
        *,
        features: bool = False,
    ) -> None:
        if features:
            self._event_columns, self._item_columns = ('rating',), ('tags',)
        self.name = str(name).lower().removeprefix('ml-')
        if self.name not in _RAW_FILES:
            raise ValueError(f'name must be one of {list(_RAW_FILES)}, not {name!r}')
        super().__init__(root, transform, pre_transform, force_reload)

    @property
    def raw_dir(self) -> str:
        return os.path.join(self.root, self.name, 'raw')

    @property
    def processed_dir(self) -> str:
        return os.path.join(self.root, self.name, 'processed')

    @property
    def raw_file_names(self) -> list[str]:
        return _RAW_FILES[self.name]

    @property
    def processed_file_names(self) -> str:
        return 'features.pt' if self._event_columns else super().processed_file_names

    def download(self) -> None:
        with TemporaryDirectory(dir=self.raw_dir) as folder:
            path = os.path.join(folder, 'download.zip')
            fetch(f'{self.url}/ml-{self.name}.zip', path)
            with ZipFile(path) as archive:
                for name, raw_path in zip(self.raw_file_names, self.raw_paths):
                    member = archive.extract(f'ml-{self.name}/{name}', folder)
                    Path(member).replace(raw_path)

    def __repr__(self) -> str:
        return f'{type(self).__name__}({self.name!r})'
