"""`predict` run again, killed, and spread over processes and a Ray cluster: nothing is lost or done twice."""

import errno
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import refused, run, save_picture
from predict_helpers import album, contents, identities, names, predict, record, table

from panoexport.runtime import files, results

QUICK = "--up", "level", "--save", "npy,json", "--camera-height", "1.5"


def start(*arguments, **options):
    command = [sys.executable, "-m", "panoexport.cli", "predict", "panolite", *map(str, arguments)]
    return psutil.Popen(command, stdout=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("options", [[], ["--save", "npy"]])
def test_labels_are_never_replaced_or_hidden(options, rooms):
    shutil.copytree(rooms, "rooms")
    before = contents("rooms")
    result = predict("rooms", "-o", "rooms", "--camera-height", 1.5, *options, code=1)
    assert "was not written by predict" in result.stderr and not result.stdout
    assert names("rooms") == {*before, "results.csv"} and contents("rooms").items() > before.items()


def test_a_result_that_was_edited_is_kept(room):
    save_picture("room.jpg", room)
    predict("room.jpg", "-o", "out", "--camera-height", 1.5)
    Path("out/room.svg").write_text("my own plan")
    before = contents("out")
    assert "room.svg was changed" in refused("predict", "panolite", "room.jpg", "-o", "out")
    assert contents("out") == before


def test_someone_elses_table_or_link_is_kept(room):
    album(room, 1)
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    assert "results.csv was not written by predict" in refused("predict", "panolite", "in", "-o", "out")
    Path("out/000.json").symlink_to("absent")
    assert "000.json was not written by predict" in refused("predict", "panolite", "in/000.jpg", "-o", "out")


def test_a_pictures_files_are_replaced_as_a_set(room):
    save_picture("a/room.jpg", room)
    save_picture("b/room.jpg", room[:, ::-1])
    predict("a/room.jpg", "-o", "out", "--camera-height", 1.5, "--save", "json,svg,obj")
    predict("a/room.jpg", "-o", "out", "--save", "json,npy")
    assert names("out") == {"room.json", "room.depth.npy"}
    predict("b/room.jpg", "-o", "out", "--save", "json")
    assert names("out") == {"room.json"} and record("out/room.json")["source"] == "b/room.jpg"

    Path("b/room.jpg").write_text("damaged")
    refused("predict", "panolite", "b/room.jpg", "-o", "out")
    assert names("out") == {"room.json"}


def test_only_what_is_missing_or_out_of_date_is_done_again(room):
    def rewritten(*arguments, model="panolite"):
        before = identities("out")
        result = run("predict", model, "in", "-o", "out", *QUICK, *arguments)
        assert len(result.stdout.split()) == len(table("out")) == 3
        return {name for name, identity in identities("out").items() if before.get(name) != identity}

    pictures = album(room, 3)
    assert len(rewritten()) == 6
    assert not rewritten()
    os.remove("out/000.json")
    Path("out/001.depth.npy").write_bytes(b"")  # as after a power cut
    save_picture(pictures[2], room)
    assert rewritten() == {"000.json", "001.depth.npy", "002.json", "002.depth.npy"}
    assert rewritten("--save", "json,svg") == {"000.svg", "001.svg", "002.svg"} and len(names("out")) == 10

    shutil.move("out", "original")
    shutil.copytree("original", "out", copy_function=shutil.copy)  # with new times
    assert not rewritten()
    assert len(rewritten("--shape", "cuboid")) == 6
    run("onnx", files.BUILTIN_ONNX, "--bgr", "-o", "another.onnx")
    assert len(rewritten("--shape", "cuboid", model="another.onnx")) == 6


def test_the_table_covers_the_whole_output_folder(room):
    album(room, 2)
    save_picture("late.jpg", room)
    predict("in", "-o", "out", *QUICK)
    os.remove("out/001.json")
    predict("late.jpg", "-o", "out", *QUICK)
    statuses = {source: row["status"] for source, row in table("out").items()}
    assert statuses == {"in/000.jpg": "ok", "in/001.jpg": "incomplete", "late.jpg": "ok"}


class Killed(BaseException):
    pass


@pytest.mark.parametrize("steps", range(7))
def test_a_commit_can_stop_at_any_step(steps, monkeypatch):
    def write(key, formats):
        with results.ResultFolder.open(Path("out")) as folder, folder.draft(folder.result("a"), key) as draft:
            for name in formats:
                draft.begin(name)
                draft.write(name, f".{name}", key.encode())
            draft.commit({})

    def counted(call):
        def step(*arguments, **options):
            if not options and next(budget, None) is None:
                monkeypatch.undo()
                os.chdir(here)
                raise Killed
            return call(*arguments, **options)

        return step

    write("old", "xyz")
    here, budget = os.getcwd(), iter(range(steps))
    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, counted(getattr(os, name)))
    with pytest.raises(Killed):
        write("newer", "wxy")
    assert len(set(contents("out").values())) <= 1
    with results.ResultFolder.open(Path("out")) as folder:
        for name in folder.result("a").whole_formats("newer"):
            assert Path(f"out/a.{name}").read_text() == "newer"
    write("newest", "v")
    assert contents("out") == {"a.v": b"newest"}


def test_a_full_disk_ends_the_run(room, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    album(room, 3)
    monkeypatch.setattr(results.Draft, "write", full)
    assert "No space left" in refused("predict", "panolite", "in", "-o", "out", *QUICK)


def test_a_killed_run_of_several_processes_is_resumed(room):
    album(room, 80)
    with start("in", "-o", "out", *QUICK, "--workers", 5, stderr=subprocess.DEVNULL) as first:
        first.stdout.readline()
        children = first.children()
        first.kill()
    deadline = time.monotonic() + 30
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    done = identities("out")
    assert len(children) >= 2 and 0 < len(done) < 160

    predict("in", "-o", "out", *QUICK)
    assert len(identities("out")) == 160 and identities("out").items() >= done.items()
    assert {row["status"] for row in table("out").values()} == {"ok"} and not list(Path("out").glob("*/run-*"))
    predict("in/000.jpg", "-o", "alone", *QUICK)
    np.testing.assert_allclose(np.load("out/000.depth.npy"), np.load("alone/000.depth.npy"), rtol=1e-4)


def test_a_run_leaves_the_scratch_files_of_a_live_one_alone():
    with results.ResultFolder.open(Path("out")) as first, results.ResultFolder.open(Path("out")) as second:
        assert os.path.isdir(first.scratch) and first.scratch != second.scratch


def test_a_ray_address_that_is_wrong_is_refused_at_once(room):
    album(room, 1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "no Ray cluster answers" in refused("predict", "panolite", "in", "-o", "out", "--ray", address)
    assert "HOST:PORT" in refused("predict", "panolite", "in", "-o", "out", "--ray", "local")


@pytest.fixture
def ray_cluster(tmp_path):
    """A Ray head of two cores on the loopback: its address, its process, and the environment that joins it."""
    # Even with usage statistics off, a head with no such file asks the cloud's metadata service where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this is what keeps Ray on the loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Ray reports to its makers even that statistics are off. Its own port takes that report, and drops it.
    environment["RAY_USAGE_STATS_REPORT_URL"] = f"http://127.0.0.1:{port}/"
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # its sockets' paths have a limit
        command = [
            *(sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--head", "--block", f"--port={port}"),
            *("--node-ip-address=127.0.0.1", "--include-dashboard=false", "--disable-usage-stats", "--no-monitor"),
            *("--num-cpus=2", "--num-gpus=0", "--object-store-memory=200000000", f"--temp-dir={short}"),
        ]
        with psutil.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as head:
            try:
                assert any("Ray runtime started" in line for line in head.stdout)
                yield f"127.0.0.1:{port}", head, environment
            finally:
                started = [*head.children(recursive=True), head]
                for process in started:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


@pytest.mark.slow
def test_a_ray_run_outlives_a_killed_worker(room, ray_cluster):
    address, head, environment = ray_cluster
    album(room, 200)[7].write_text("not a picture")
    save_picture(os.fsdecode(b"in/caf\xe9.jpg"), room)
    with start("in", "-o", "out", *QUICK, "--ray", address, env=environment, stderr=subprocess.PIPE) as driver:
        assert driver.stdout.readline(), driver.stderr.read()
        cluster = head.children(recursive=True)
        next(each for each in cluster if "MapWorker" in " ".join(each.cmdline())).kill()
        done_by_then = len(names("out"))
        listening = {each.laddr.ip for process in [*cluster, driver] for each in listeners(process)}
        printed, messages = driver.stdout.read(), driver.stderr.read()
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
    assert done_by_then < 400 and len(printed.splitlines()) == 199 and driver.returncode == 1, messages
    assert "007.jpg is not a picture" in messages and "Warning" not in messages and "Traceback" not in messages
    assert [row["source"] for row in table("out").values() if row["status"] != "ok"] == ["in/007.jpg"]

    before = identities("out")
    assert "200 up to date" in predict("in", "-o", "out", *QUICK, code=1).stderr and identities("out") == before


def listeners(process):
    with suppress(psutil.NoSuchProcess):
        return [each for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
    return []
