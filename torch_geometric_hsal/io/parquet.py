"""Reading Parquet, where a small file can stand for a huge table."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .cells import map_distinct
from .limits import PARQUET, check_size
from .messages import option, warn

#: This many cells are read at a time, and at least one column.
PIECE_CELLS = 2**24
# The bytes that one value takes in memory. For text, that is its offset.
_WIDTHS = {'BOOLEAN': 1, 'INT32': 4, 'FLOAT': 4, 'BYTE_ARRAY': 4}
_CONTROL = re.compile(rb'[\x00-\x08\x0e-\x1f]')
_UNNAMED_INDEX = re.compile(r'__index_level_\d+__|__null_dask_index__')
# Such tables keep replaced and deleted rows in their files.
_TABLE_LOGS = {'_delta_log': 'Delta Lake', '.hoodie': 'Hudi'}
# Nullable types keep long integer ids exact beside missing values.
_NULLABLE = [f'{sign}Int{bits}' for sign in ('', 'U') for bits in (8, 16, 32, 64)]


def read_parquet(source: Any) -> pd.DataFrame:
    """Reads an open file or a folder's path. Text comes as categories."""
    try:
        import pyarrow
    except ImportError:
        raise ValueError('Parquet needs pyarrow: pip install pyarrow') from None
    # This makes pandas register its period type with Arrow.
    pyarrow.array(pd.PeriodIndex([], freq='D').array)
    try:
        is_folder = isinstance(source, Path)
        files = _files_in(source) if is_folder else [source]
        num_rows, texts = _check_size(files)
        dataset = _dataset(files, source if is_folder else None, texts)
        names = [n for n in dataset.schema.names if not _UNNAMED_INDEX.fullmatch(n)]
        columns = _counted_index(dataset)
        # A few columns at a time, as Arrow's copy is in memory beside that of pandas.
        step = max(PIECE_CELLS // max(num_rows, 1), 1)
        for start in range(0, len(names), step):
            columns |= _read_piece(dataset, names[start : start + step])
            pyarrow.default_memory_pool().release_unused()
    except MemoryError:  # Arrow's own is an `ArrowException` too.
        raise
    except (pyarrow.ArrowException, OSError, LookupError, TypeError) as error:
        raise ValueError(f'is damaged or cut off ({error})') from None
    check_size(rows=num_rows, columns=len(columns))
    return pd.DataFrame(columns, copy=False).set_axis(pd.RangeIndex(1, num_rows + 1))


def decode_binary_columns(file: str, cells: pd.DataFrame, encoding: str | None) -> None:
    """Turns columns of bytes into text, which some writers do not mark as such."""
    for name, column in cells.items():
        first = column.first_valid_index()
        is_nested = first is not None and isinstance(column[first], np.ndarray)
        values = column.explode() if is_nested else column
        filled = values.dropna()
        if filled.empty or not isinstance(filled.iloc[0], bytes):
            continue
        distinct = filled.unique().tolist()
        if 2 * sum(bool(_CONTROL.search(v)) for v in distinct) >= len(distinct):
            continue  # Ids such as UUIDs, which are shown in hexadecimal.
        try:
            texts = {value: value.decode(encoding or 'utf-8') for value in distinct}
        except (UnicodeError, LookupError):
            warn(
                file,
                f'the bytes in {name!r} are no {encoding or "UTF-8"} text, and are '
                'read in hexadecimal; if they are text, name its encoding with '
                f'{option("encoding")}',
            )
            continue
        values = map_distinct(values, texts.get)
        cells[name] = values.groupby(level=0).agg(list) if is_nested else values


def _files_in(folder: Path) -> list[str]:
    """A folder's files, but for those such as `_SUCCESS` and `.part-0.crc`."""
    from pyarrow import dataset, schema

    for log, kind in _TABLE_LOGS.items():
        if (folder / log).exists():
            raise ValueError(f'is a {kind} table; export it as plain Parquet')
    files = dataset.dataset(folder, schema([]), format='parquet').files
    if not files:
        raise ValueError('is a folder without Parquet files')
    for file in map(Path, files):
        with file.open('rb') as opened:
            if opened.read(len(PARQUET)) != PARQUET:
                raise ValueError(
                    f'is a folder, and {file.name!r} in it is no Parquet file; name '
                    f'one file, or a folder of Parquet files only'
                )
    # Row order may stand for time, so part-2 comes before part-10.
    return sorted(files, key=lambda f: re.sub(r'\d+', lambda n: n[0].zfill(20), f))


def _check_size(files: list[Any]) -> tuple[int, set[str]]:
    """Checks the limits. Returns the row count and the dictionary-encoded columns."""
    from pyarrow import parquet

    rows = stored = size = 0
    paths: set[str] = set()
    texts: set[str] = set()
    deltas: set[str] = set()  # pyarrow cannot read these as dictionaries.
    for meta in map(parquet.read_metadata, files):
        columns = [meta.schema.column(n) for n in range(meta.num_columns)]
        rows += meta.num_rows
        paths.update(column.path for column in columns)
        check_size(rows=rows, columns=len(paths))
        texts.update(c.path for c in columns if c.physical_type == 'BYTE_ARRAY')
        for group in map(meta.row_group, range(meta.num_row_groups)):
            stored += group.total_byte_size
            for number, column in enumerate(columns):
                chunk = group.column(number)
                width = max(column.length, _WIDTHS.get(column.physical_type, 8))
                size += chunk.num_values * width
                if any(name.startswith('DELTA') for name in chunk.encodings):
                    deltas.add(column.path)
        check_size(max(stored, size))

    # The metadata lacks the decoded length of the texts, so they are scanned.
    flat: set[str] = set()
    for source in files:
        schema = parquet.read_metadata(source).schema
        own = [column.path for column in schema if column.path in texts]
        coded = [path for path in own if path not in deltas]
        plain = [path for path in own if path in deltas]
        file = parquet.ParquetFile(source, read_dictionary=coded)
        for group in range(file.num_row_groups):
            for names, step in ((coded, 2**16), (plain, 2**7)):
                for batch in file.iter_batches(step, [group], names) if names else ():
                    size += sum(map(_text_size, batch.columns))
                    check_size(size)
        # pyarrow may fail to unify a list column's dictionaries across row groups.
        flat.update(set(coded) & set(file.schema_arrow.names))
    return rows, flat


def _dataset(files: list[Any], folder: Path | None, texts: set[str]) -> Any:
    """The files as one table, with a column for each level such as `year=2024`."""
    import pyarrow
    from pyarrow import dataset

    # In nanoseconds, Spark's 9999-12-31 would wrap round to 1816.
    parquet = dataset.ParquetFileFormat(
        dictionary_columns=texts, coerce_int96_timestamp_unit='us'
    )
    if folder is None:
        part = parquet.make_fragment(*files)
        return dataset.FileSystemDataset([part], part.physical_schema, parquet)
    parts = dataset.dataset(files, format=parquet).get_fragments()
    try:
        schema = pyarrow.unify_schemas(
            [part.physical_schema for part in parts], promote_options='permissive'
        )
    except pyarrow.ArrowTypeError as error:
        raise ValueError(f'holds the files of different tables ({error})') from None
    levels = (x for f in files for x in Path(f).parent.parts[len(folder.parts) :])
    names = dict.fromkeys(x.partition('=')[0] for x in levels if '=' in x)
    # As text, or `user=007` would be user 7.
    keys = pyarrow.schema(
        [(x, pyarrow.string()) for x in names if x not in schema.names]
    )
    return dataset.dataset(
        files,
        pyarrow.unify_schemas([schema, keys]),
        format=parquet,
        partitioning=dataset.partitioning(keys, flavor='hive'),
        partition_base_dir=folder.as_posix(),
    )


def _counted_index(dataset: Any) -> dict[str, Any]:
    """Returns a named `RangeIndex` as a column. pandas stores it as metadata only."""
    ranges: dict[str, list[np.ndarray]] = {}
    for part in dataset.get_fragments():
        for index in (part.physical_schema.pandas_metadata or {}).get(
            'index_columns', ()
        ):
            if isinstance(index, dict) and index['name'] is not None:
                ids = range(index['start'], index['stop'], index['step'])
                if len(ids) == part.metadata.num_rows:
                    values = np.arange(ids.start, ids.stop, ids.step)
                    ranges.setdefault(str(index['name']), []).append(values)
    names = [name for name in ranges if name not in dataset.schema.names]
    if any(sum(map(len, ranges[name])) != dataset.count_rows() for name in names):
        raise ValueError(f'has the index {names[0]!r} in only some of its files')
    return {name: np.concatenate(ranges[name]) for name in names}


def _read_piece(dataset: Any, names: list[str]) -> dict[str, Any]:
    import pyarrow

    table = dataset.to_table(names)
    flat = dict(x for name in names for x in _flattened(name, table[name]))
    dtypes = {
        pyarrow.type_for_alias(x.lower()): pd.api.types.pandas_dtype(x)
        for x in _NULLABLE
    }
    piece = pyarrow.table(flat).to_pandas(
        types_mapper=dtypes.get, strings_to_categorical=True
    )
    return dict(piece.items())


def _flattened(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    """Yields a column for each field of a struct, and of a list of structs."""
    import pyarrow
    from pyarrow import types

    kind = column.type
    if types.is_struct(kind):
        for field, values in zip(kind, column.flatten()):
            yield from _flattened(f'{name}.{field.name}', values)
    elif types.is_list(kind) or types.is_large_list(kind) or types.is_map(kind):
        lists = column.combine_chunks()
        make = (
            pyarrow.LargeListArray if types.is_large_list(kind) else pyarrow.ListArray
        )
        for path, values in _flattened(name, pyarrow.chunked_array([lists.values])):
            inner = make.from_arrays(lists.offsets, values.combine_chunks())
            yield path, pyarrow.chunked_array([inner])
    else:
        yield name, column


def _text_size(array: Any) -> int:
    """The bytes of an array's texts, with each repetition counted."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary).take(array.indices)
        return compute.sum(lengths).as_py() or 0
    if types.is_struct(array.type):
        return sum(map(_text_size, array.flatten()))
    return _text_size(array.values) if types.is_nested(array.type) else array.nbytes
