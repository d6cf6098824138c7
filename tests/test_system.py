import csv
import os
import shlex
from pathlib import Path

import pytest

from kerasmlp.system import command_line, free_memory, latest_sheet, write_whole
from tests.helpers import python

# A host with 64 cores, whose files under /proc and /sys are those given.
ON_A_LARGE_HOST = """
import builtins, io, os, psutil, resource
files, real_open = {files!r}, open
def pretended_open(name, *arguments, **options):
    if str(name) in files:
        return io.StringIO(files[str(name)])
    if str(name).startswith("/sys/fs/cgroup"):
        raise FileNotFoundError(name)
    return real_open(name, *arguments, **options)
builtins.open = pretended_open
os.cpu_count = os.process_cpu_count = lambda: 64
os.sched_getaffinity = psutil.Process.cpu_affinity = lambda _: set(range(64))
if {rss_limit}:
    resource.setrlimit(resource.RLIMIT_RSS, ({rss_limit}, {rss_limit}))

from kerasmlp import devices, system
devices.fit_thread_pools()
print(system.core_count(), os.environ["TF_NUM_INTRAOP_THREADS"], system.free_memory())
"""
LIMIT = 500_000_000
VERSION_2 = {"/proc/self/cgroup": "0::/\n", "/sys/fs/cgroup/cpu.max": "200000 100000"}
VERSION_1 = {
    "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "150000",
    "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
}
JOB = {"/proc/self/cgroup": "0::/job_7\n", "/sys/fs/cgroup/job_7/cpu.max": "200000 100000"}


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="these limits are Linux's")
@pytest.mark.parametrize(
    ("files", "rss_limit"),
    [
        (VERSION_2 | {"/sys/fs/cgroup/memory.max": str(LIMIT)}, 0),
        (VERSION_1 | {"/sys/fs/cgroup/memory/memory.limit_in_bytes": str(LIMIT)}, 0),
        (JOB, LIMIT),
    ],
    ids=["container", "older container", "batch job"],
)
def test_cores_threads_and_memory_follow_the_limits(files, rss_limit, monkeypatch):
    monkeypatch.delenv("TF_NUM_INTRAOP_THREADS", raising=False)
    ran = python("-c", ON_A_LARGE_HOST.format(files=files, rss_limit=rss_limit))
    assert ran.returncode == 0, ran.stderr
    cores, threads, memory = map(int, ran.stdout.split())
    assert (cores, threads) == (2, 2)
    assert LIMIT * 0.7 < memory < LIMIT - 5_000_000  # less what the process holds


def test_asking_for_memory_loads_no_dask():
    code = "import sys, kerasmlp.system as s; s.free_memory(); print('dask' in sys.modules)"
    assert python("-c", code).stdout == "False\n"
    assert free_memory() > 0


@pytest.mark.parametrize(
    ("word", "on_windows"),
    [
        (r"logs\run-1.2", r"logs\run-1.2"),
        (r"C:\Users\Zoë Smith\logs", r'"C:\Users\Zoë Smith\logs"'),
        ("Tom's R&D (a,b); c", '"Tom\'s R&D (a,b); c"'),
        ("@home", '"@home"'),
        ("$price `x", '"`$price ``x"'),
    ],
)
def test_a_printed_command_suits_the_shell(word, on_windows):
    assert command_line("kerasmlp", word, windows=True) == f"kerasmlp {on_windows}"
    assert shlex.split(command_line("kerasmlp", word, windows=False)) == ["kerasmlp", word]


@pytest.fixture
def open_in_excel(monkeypatch):
    """Names of files that, as on Windows, can be read but neither replaced nor removed."""
    names = set()

    def refusing(action):
        def act(*paths, **options):
            if Path(paths[-1]).name in names and Path(paths[-1]).exists():
                raise PermissionError(13, "Access is denied", str(paths[-1]))
            return action(*paths, **options)

        return act

    for action in ("replace", "unlink"):
        monkeypatch.setattr(os, action, refusing(getattr(os, action)))
    return names


def test_a_sheet_that_is_open_loses_no_rows_and_is_tidied_up_later(open_in_excel, capsys):
    sheet = Path("history.csv")
    write_whole(sheet, "1")
    open_in_excel.add("history.csv")
    for text in "23":
        write_whole(sheet, text)
    assert (sheet.read_text(), latest_sheet(sheet).read_text()) == ("1", "3")
    assert capsys.readouterr().err.count("new rows go to history.newer-1.csv") == 1
    open_in_excel.remove("history.csv")
    open_in_excel.add("history.newer-1.csv")
    write_whole(sheet, "4")
    assert latest_sheet(sheet).read_text() == "4"
    open_in_excel.clear()
    write_whole(sheet, "5")
    assert [(path, path.read_text()) for path in Path().iterdir()] == [(sheet, "5")]


def test_a_sweep_ends_whole_while_its_sheets_are_open(open_in_excel, small, monkeypatch):
    import kerasmlp

    open_in_excel.update({"history.csv", "results.csv", "ranking.csv"})
    monkeypatch.setattr("kerasmlp.store.checkpoints.Checkpoint.is_due", lambda _: True)
    sweep = kerasmlp.train(small | {"sweep.model.dropout": [0, 0.1]}, verbose=False)
    for run in sweep.runs:
        assert (run.folder / "history.newer-1.csv").exists()
        assert [epoch["epoch"] for epoch in run.history] == [1, 2, 3]
    kerasmlp.write_report(sweep)
    for name in ("results.newer-1.csv", "ranking.newer-1.csv"):
        assert len(list(csv.DictReader((sweep.folder / name).read_text().splitlines()))) == 2
