from .published import PublishedDataset, fetch


class Goodbooks(PublishedDataset):
    """Zygmunt Zając's `goodbooks-10k <https://github.com/zygmuntz/goodbooks-10k>`_.

    Goodreads ratings of ten thousand books, under CC BY-SA 4.0. Every rating is
    an event, row order is time, and the series come from the titles.

    Args:
        root: The folder to keep the data set in.
        transform: Changes the graph at every access.
        pre_transform: Changes the graph once, when the data set is loaded.
        force_reload: Whether to read the raw files again.

    Attributes:
        events: The event log, with the publisher's ids.
        items: The catalogue, with ``title``, ``group``, ``series`` and ``position``.
        ids: The maps between the publisher's ids and the graph's indices.

    Example:
        >>> dataset = Goodbooks('data/goodbooks')  # doctest: +SKIP
        >>> data = dataset[0]  # doctest: +SKIP
    """

    url = 'https://raw.githubusercontent.com/zygmuntz/goodbooks-10k/master'

    @property
    def raw_file_names(self) -> list[str]:
        return ['ratings.csv', 'books.csv']

    def download(self) -> None:
        for name, path in zip(self.raw_file_names, self.raw_paths):
            fetch(f'{self.url}/{name}', path)
