"""Reads format 2, whose header names the sources and their constants."""

from typing import Any
from zipfile import ZipFile

from .contents import Contents, assemble
from .members import read_array, read_log, weight_names


def read(archive: ZipFile, header: dict[str, Any]) -> Contents:
    weights = {x: read_array(archive, f'weights/{x}') for x in weight_names(archive)}
    return assemble(header, read_log(archive), weights)
