"""`save` changes a file's contents and nothing else about it."""

import contextlib
import os
import signal
import sys

import pytest

import densewood as dw
from support.estimators import FOREST_REGRESSOR, get_fitted_model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux file attributes")

OTHER_USER_ID = 12345


@pytest.fixture
def model():
    return get_fitted_model(FOREST_REGRESSOR)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.dw"
    path.write_bytes(b"old")
    return path


@contextlib.contextmanager
def limit_file_size(byte_count):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("through_link", [False, True])
def test_read_only_file_is_not_replaced(model, path, through_link):
    path.chmod(0o444)
    (link := path.with_name("link")).symlink_to(path)
    with pytest.raises(PermissionError, match="link" if through_link else "model.dw"):
        model.save(link if through_link else path)
    assert path.read_bytes() == b"old"


def test_owner_and_mode_are_kept(model, path):
    if os.geteuid() == 0:
        os.chown(path, OTHER_USER_ID, OTHER_USER_ID)
    path.chmod(0o640)
    before = path.stat()
    model.save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, 0o100640)
    assert after.st_ino != before.st_ino, "the write was not atomic"


def test_extended_attributes_are_kept(model, path):
    try:
        os.setxattr(path, "user.team", b"pricing")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    model.save(path)
    assert os.getxattr(path, "user.team") == b"pricing"


def test_hard_link_shows_the_new_model_or_after_a_failure_the_old_contents(model, path):
    (link := path.with_name("link")).hardlink_to(path)
    with limit_file_size(100), pytest.raises(OSError, match="too large"):
        model.save(path)
    assert link.read_bytes() == b"old"
    model.save(path)
    assert path.samefile(link)
    assert isinstance(dw.load(link), dw.PartitionForestRegressor)
    assert sorted(os.listdir(path.parent)) == ["link", "model.dw"]
