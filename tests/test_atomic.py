import os
import stat
import struct

import pytest

from torch_geometric_hsal._atomic import replacing

pytestmark = pytest.mark.skipif(not hasattr(os, 'setxattr'), reason='needs Linux')
ACL, DEFAULT_ACL = (f'system.posix_acl_{x}' for x in ('access', 'default'))
#: The owner reads and writes, user 1234 reads, and neither the group nor others do.
ENTRIES = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
ONE_READER = struct.pack('<I', 2) + b''.join(struct.pack('<HHi', *x) for x in ENTRIES)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def write(path, private=True):
    with replacing(path, private) as file:
        file.write(b'new')
        return mode(file.name)


def set_acl(path, name):
    try:
        os.setxattr(path, name, ONE_READER)
    except OSError:
        pytest.skip('the file system has no ACLs')


@pytest.fixture
def path(tmp_path):
    umask = os.umask(0o022)
    yield tmp_path / 'file'
    os.umask(umask)


@pytest.mark.parametrize(('private', 'expected'), [(True, 0o600), (False, 0o644)])
def test_a_new_file(path, private, expected):
    assert write(path, private) == mode(path) == expected


def test_the_acl_stays(path):
    path.touch()
    set_acl(path, ACL)
    assert write(path) == 0o600
    assert os.getxattr(path, ACL) == ONE_READER


def test_the_folders_acl_adds_no_reader(path):
    path.touch(0o640)
    set_acl(path.parent, DEFAULT_ACL)
    write(path)
    assert mode(path) == 0o640 and ACL not in os.listxattr(path)


@pytest.mark.skipif(os.name != 'posix' or os.geteuid() != 0, reason='needs root')
@pytest.mark.parametrize(
    ('before', 'after'), [(0o640, 0o600), (0o604, 0o600), (0o664, 0o644), (ACL, 0o600)]
)
def test_another_group_gains_nothing(path, before, after, monkeypatch):
    def refuse(*args):
        raise PermissionError

    path.touch()
    set_acl(path, ACL) if before == ACL else path.chmod(before)
    os.chown(path, -1, 5678)
    monkeypatch.setattr(os, 'chown', refuse)  # As for a user outside that group.
    with pytest.warns(UserWarning, match='may not keep'):
        write(path)
    assert mode(path) == after and ACL not in os.listxattr(path)
