"""A full disk, Ctrl-C, a damaged file or cache, threads and forks: the process lives, and says what is wrong."""

import os
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import modelspec as ms
from modelspec.engine.blas import one_blas_thread
from modelspec.evaluate.executors import run_on_threads
from modelspec.native.compiling import compiled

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


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_cache_is_compiled_again(pattern, share, tmp_path, monkeypatch):
    def double(number):
        return 2 * number

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled(double, "int64(int64)")
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert compiled(double, "int64(int64)").ctypes(21) == 42
    assert compiled(double, "int64(int64)").cache_hits == 1


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_gets_its_threads_back_whichever_thread_finishes_last():
    first_limit, last_limit = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as last:
        first.submit(first_limit.__enter__).result()
        last.submit(last_limit.__enter__).result()
        first.submit(first_limit.__exit__, None, None, None).result()
        assert blas_threads() == {1}
        last.submit(last_limit.__exit__, None, None, None).result()
        assert blas_threads() == {2}


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("moment", ["import", "graph", "sampling"])
def test_a_child_forked_while_a_thread_fits_can_fit(moment):
    script = """
        import faulthandler, os, sys, threading, time, warnings
        import scipy.linalg, threadpoolctl
        import modelspec as ms

        def fit():
            spec = "y ~ StudentT(4, m, 1); m ~ Normal(0, 10)"
            return ms.fit(spec, {"y": [1, 2, 4]}, draws=100, seed=1, checks=False, progress=False)

        def pause_once(frame, event, _):
            name = frame.f_globals.get("__name__", "")
            moments = {
                "import": name == "pymc",
                "graph": name.startswith("pymc") and frame.f_code.co_name == "register_rv",
                "sampling": frame.f_code.co_name == "run_chains",
            }
            if moments[sys.argv[1]]:
                sys.setprofile(None)
                paused.set()
                time.sleep(1)

        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        threadpoolctl.threadpool_limits(2)
        paused = threading.Event()
        thread = threading.Thread(target=lambda: (sys.setprofile(pause_once), fit()))
        thread.start()
        assert paused.wait(300)
        if os.fork() == 0:
            faulthandler.dump_traceback_later(200, exit=True)
            print(fit().method, threadpoolctl.threadpool_info()[0]["num_threads"], flush=True)
            os._exit(0)
        os.wait()
        thread.join()
    """
    assert run(script, moment) == ["nuts", "2"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux's affinity")
def test_a_process_held_to_one_core_works_on_one_thread():
    def thread_of(_):
        time.sleep(0.01)
        return threading.get_ident()

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert len(set(run_on_threads(thread_of, range(6)))) == 1
    finally:
        os.sched_setaffinity(0, cores)
