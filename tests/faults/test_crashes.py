"""A full disk, Ctrl-C, a damaged file or cache, threads and forks: the process lives, and says what is wrong."""

import subprocess
import sys
import textwrap

import pytest

import modelspec as ms

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's limits, signals or fork")

GROUPS = "y ~ Normal(a[g], 1); a[g] ~ Normal(0, 10)"


def run(script, *arguments, **options):
    """What a script prints in a process of its own, which must end well and complain of nothing."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.fixture
def saved(tmp_path):
    fit = ms.fit(GROUPS, {"g": list("aab"), "y": [1, 2, 3]}, seed=1, draws=100, checks=False, progress=False)
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@posix_only
def test_a_full_disk_is_an_error_that_the_process_outlives(saved):
    script = """
        import gc, resource, sys
        import modelspec as ms

        fit = ms.load(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        try:
            fit.save(sys.argv[1])
        except ms.DataError as error:
            print(error.problems[0].code)
        gc.collect()
    """
    before = saved.read_bytes()
    assert run(script, saved) == ["cannot-write"]
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


@posix_only
def test_ctrl_c_stops_a_save_even_within_a_finaliser(saved):
    """Python drops an exception raised in a finaliser, and h5py runs hundreds of them."""
    script = """
        import gc, os, signal, sys, time, weakref
        import h5py
        import modelspec as ms

        def press(*_):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.2)

        def create_group(*arguments, **options):
            h5py.Group.create_group = original
            weakref.finalize(set(), press)
            return original(*arguments, **options)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        fit, original = ms.load(sys.argv[1]), h5py.Group.create_group
        h5py.Group.create_group = create_group
        try:
            fit.save(sys.argv[1] + "2")
        except KeyboardInterrupt:
            print("stopped")
        gc.collect()
    """
    assert run(script, saved) == ["stopped"]
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.slow
@pytest.mark.parametrize("cut", [20, 7])
def test_a_damaged_file_that_has_lost_its_checksum_is_refused(saved, cut):
    script = """
        import faulthandler, sys
        import modelspec as ms

        faulthandler.dump_traceback_later(60, exit=True)
        try:
            ms.load(sys.argv[1])
        except ms.DataError as error:
            print(error.problems[0].code)
    """
    whole = saved.read_bytes()[:-cut]
    heap = whole.index(b"GCOL") + 16  # HDF5 never gets past an entry of no length here
    saved.write_bytes(whole[:heap] + bytes(512) + whole[heap + 512 :])
    assert run(script, saved) == ["damaged-file"]
