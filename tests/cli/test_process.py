"""What only a real process shows: imports, signals, pipes and terminals."""

import os
import signal
import subprocess
import sys

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="Needs signals and terminals.")
PLAINTREE = [sys.executable, "-m", "plaintree"]
FIT = ["fit", "-", "--target", "y", "--no-tune"]
SMALL = "x,y\n1,0\n2,1\n"


def imported(*arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *PLAINTREE[1:], *arguments], input=SMALL, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-500:]
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_only_what_is_needed_is_imported():
    assert not imported("--help") & {"numba", "sklearn", "polars", "numpy"}
    modules = imported(*FIT)
    assert "numba" in modules
    assert not modules & {"sklearn", "pandas", "pyarrow", "duckdb", "matplotlib", "chardet", "rich"}


def test_a_saved_tree_loads_only_what_its_command_runs(fitted):
    fitted(SMALL)
    modules = imported("predict", "model.json", "train.csv")
    assert "plaintree.tree.routing" in modules
    assert not any(name.startswith(("plaintree.scorecard", "plaintree.export", "matplotlib")) for name in modules)
    assert "numba" not in imported("export", "model.json", "--to", "sql")


def test_a_failure_has_a_status_and_no_traceback():
    run = subprocess.run([*PLAINTREE, *FIT], input="", capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, "Error: standard input is empty. Give a file with a table in it.\n")
    assert subprocess.run([*PLAINTREE, "fit"], capture_output=True).returncode == 2


@posix
@pytest.mark.parametrize("arguments", [["predict", "model.json", "train.csv"], ["show", "model.json"], ["--help"]])
def test_a_closed_pipe_ends_quietly(fitted, arguments):
    fitted(SMALL + "1,0\n" * 9000)
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*PLAINTREE, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")


@posix
def test_ctrl_c_during_a_compile(tmp_path):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (tmp_path / "data").write_text(SMALL)
    arguments = [*PLAINTREE, "fit", "data", "--target", "y", "--out", "model.json"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=cold, cwd=tmp_path) as process:
        assert process.stderr.readline().startswith("Compiling")
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("Stopped.\n", 130)
    assert not (tmp_path / "model.json").exists()


@posix
def test_a_closed_output_is_an_error(fitted):
    fitted(SMALL)
    run = subprocess.run([*PLAINTREE, "show", "model.json"], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (run.returncode, run.stderr.decode()[:33]) == (1, "Error: standard output is closed.")


@posix
@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.xlsx"])
def test_a_full_disk_is_an_error_and_leaves_no_draft(command, fitted, name):
    import resource

    fitted("x,y\n" + "".join(f"{n / 7},{n % 2}\n" for n in range(900)), "--max-depth", 1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    command("predict", "model.json", "train.csv")
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        run = command("predict", "model.json", "train.csv", "--out", name, status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Free some space" in run.err
    assert sorted(os.listdir()) == ["model.json", "train.csv"]


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_removes_a_draft_and_restores_the_cursor(tmp_path, stop):
    import pty

    program = """if True:
        import threading
        from plaintree import cli
        from plaintree.runtime import atomic
        from plaintree.cli import app, terminal
        def endless(_):
            with atomic.replacing("result"), terminal.progress_bar("Working") as progress:
                progress(0.5)
                threading.Event().wait()
        app.run = endless
        cli.main()
    """
    screen, device = pty.openpty()
    env = {name: value for name, value in os.environ.items() if not name.startswith("TTY_")} | {"TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-c", program], stderr=device, cwd=tmp_path, env=env) as process:
        os.close(device)
        seen = b""
        while b"50%" not in seen:
            seen += os.read(screen, 4096)
        assert len(os.listdir(tmp_path)) == 1
        process.send_signal(stop)
        while b"Stopped." not in seen:
            seen += os.read(screen, 4096)
    os.close(screen)
    assert (process.returncode, os.listdir(tmp_path)) == (128 + stop, [])
    assert seen.rindex(b"\x1b[?25h") > seen.rindex(b"\x1b[?25l")
