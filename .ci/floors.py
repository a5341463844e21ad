"""Prints pip constraints that pin each requirement of a project to its floor.

Usage: python .ci/floors.py pyproject.toml
"""

import re
import sys
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path(sys.argv[1]).read_text('utf-8'))['project']
extras = project['optional-dependencies'].values()
for requirement in chain(project['dependencies'], *extras):
    if requirement.startswith(f'{project["name"]}['):
        continue
    match = re.match(r'([\w.-]+)(?:\[.*\])?>=([\d.]+)', requirement)
    if match is None:
        sys.exit(f'{requirement!r} must begin with a floor, as in name>=1.2')
    print(f'{match[1]}=={match[2]}')
