import asyncio
import io
import json
import signal
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from fastapi import HTTPException, Request
from helpers import refused, run, save_picture
from server_helpers import TOKEN, Answer, serving

from panoexport.apps.server import access
from panoexport.apps.server import serving as server_module
from panoexport.apps.server.admission import Limits, Queue
from panoexport.apps.server.batching import SharedBatches
from panoexport.runtime import Card, Engine, InputError, writers
from panoexport.runtime.backends import Backend
from panoexport.runtime.evaluation import checks

ROOM = checks.ROOMS[0].read_bytes()
PREDICT = "/predict?camera_height=1.5"


def encoded(pixels, ending=".png"):
    return cv2.imencode(ending, np.ascontiguousarray(pixels[..., ::-1]))[1].tobytes()


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def begin_upload(server, length=None):
    """A request that holds a place in the queue until its body is sent."""
    connection = server.connect()
    connection.putrequest("POST", PREDICT)
    connection.putheader("Content-Length", str(length or len(ROOM)))
    connection.endheaders()
    return closing(connection)


@pytest.fixture(scope="module")
def server():
    with serving("panolite", "--queue", 2, "--max-megabytes", 2, "--max-megapixels", 1) as server:
        yield server


def test_it_answers_as_predict_writes(server):
    run("predict", "panolite", checks.ROOMS[0], "-o", "out", "--camera-height", 1.5, "--save", "json,npy")
    written = json.loads(next(Path("out").glob("*.json")).read_text())
    answer = server.ask(PREDICT, ROOM, Content_Type="image/jpeg")
    assert (answer.status, answer.headers["Content-Type"]) == (200, "application/json")
    assert answer.json.keys() == written.keys() and answer.json["unit"] == "metres"
    np.testing.assert_allclose(answer.json["layout"]["corners"], written["layout"]["corners"], atol=1e-3)
    depth = np.load(io.BytesIO(server.ask(f"{PREDICT}&format=npy", ROOM).body))
    np.testing.assert_allclose(depth, np.load(next(Path("out").glob("*.npy"))), rtol=1e-4)


def test_every_format_is_served(server):
    answers = {name: server.ask(f"{PREDICT}&format={name}", ROOM) for name in writers.FORMATS}
    assert {name: answer.status for name, answer in answers.items()} == dict.fromkeys(writers.FORMATS, 200)
    assert answers["glb"].body.startswith(b"glTF") and answers["svg"].headers["Content-Type"] == "image/svg+xml"
    assert "room.obj" in zipfile.ZipFile(io.BytesIO(answers["obj"].body)).namelist()


def test_options_reach_the_engine(server, room):
    record = server.ask("/predict?ceiling_height=2.5&shape=cuboid&up=0,0.1,1", ROOM).json
    assert record["layout"]["height"] == pytest.approx(2.5) and len(record["layout"]["corners"]) == 4
    np.testing.assert_allclose(record["up"], np.array([0, 0.1, 1]) / np.hypot(0.1, 1), atol=1e-6)
    assert server.ask("/predict", ROOM).json["metric"] is False
    depth = np.load(io.BytesIO(server.ask(f"{PREDICT}&fov=360x120&format=npy", encoded(room[85:-85])).body))
    assert np.isnan(depth[0]).all() and np.isfinite(depth[len(depth) // 2]).all()


def test_a_bad_request_gets_its_cause(server, room):
    cases = [
        (PREDICT, b"", "the picture"),
        (PREDICT, ROOM[:2000], "cut short"),
        (PREDICT, str(checks.ROOMS[0]).encode(), "not a picture"),  # a path is never opened
        (PREDICT, encoded(room[:, :700]), "700x512"),
        (PREDICT, encoded(room * 0), "cannot be measured"),
        (PREDICT, encoded(np.zeros((1000, 2000, 3), np.uint8)), "2000x1000"),
        ("/predict?format=svg", ROOM, "needs metres"),
        ("/predict?format=gif", ROOM, "'preview'"),
        ("/predict?height=1.5", ROOM, "height: there is no such option; use camera_height"),
        ("/predict?camera_height=1,5", ROOM, "camera_height: "),
        ("/predict?camera_height=150", ROOM, "0.01 to 20"),
        ("/predict?camera_height=nan", ROOM, "0.01 to 20"),
        ("/predict?up=0,0,0", ROOM, "up must be"),
        ("/predict?fov=wide", ROOM, "fov is degrees"),
    ]
    for path, body, cause in cases:
        answer = server.ask(path, body)
        assert answer.status == 422 and cause in answer.json["detail"], (path, cause)
    form = server.ask(PREDICT, ROOM, Content_Type="multipart/form-data; boundary=x")
    assert form.status == 415 and "--data-binary" in form.json["detail"]


def test_a_large_body_is_refused_before_it_is_sent(server):
    with begin_upload(server, 10**12) as connection:
        assert "limit of 2 MB" in Answer.on(connection).json["detail"]
    assert server.ask(PREDICT, iter([bytes(10**6)] * 3)).status == 413  # chunked, so it states no length


def test_endless_headers_are_cut_off(server):
    with socket.create_connection(("127.0.0.1", server.port)) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /health HTTP/1.1\r\nX-Long: " + b"a" * 50_000_000)


def test_a_full_queue_refuses_at_once_and_recovers(server):
    with begin_upload(server) as first, begin_upload(server):
        wait_for(lambda: server.metric("panoexport_queue") == 2)
        full = server.ask(PREDICT, ROOM)
        assert (full.status, full.headers["Retry-After"]) == (503, "1")
        assert server.ask("/health").json["limits"]["queue"] == 2
        first.send(ROOM)
        assert Answer.on(first).status == 200
    wait_for(lambda: server.metric("panoexport_queue") == 0)  # the second left without sending
    assert server.metric("panoexport_requests_total", status="503") == 1


def test_without_a_token_only_this_machine_is_served(server):
    for headers in (
        {"Host": f"rebound.example:{server.port}"},
        {"Host": "127.0.0.1.example"},
        {"Host": "["},
        {"Origin": "https://elsewhere.example"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Origin": "null"},
        {"X_Forwarded_For": "192.0.2.1"},
    ):
        assert server.ask(PREDICT, ROOM, **headers).status == server.ask("/metrics", **headers).status == 403, headers
    for host in (f"localhost:{server.port}", f"[::1]:{server.port}"):
        answer = server.ask("/health", Host=host, Origin=f"http://{host}")
        assert answer.status == 200 and "Access-Control-Allow-Origin" not in answer.headers


def test_the_interface_is_described_with_nothing_from_elsewhere(server):
    operation = server.ask("/openapi.json").json["paths"]["/predict"]["post"]
    parameters = {parameter["name"]: parameter["schema"] for parameter in operation["parameters"]}
    assert parameters["format"]["enum"] == list(writers.FORMATS) and "camera_height" in parameters
    documentation = server.ask("/docs")
    assert documentation.status == 200 and b"://" not in documentation.body


def test_a_port_in_use_gets_one_line(server):
    assert f"port {server.port}: Address already in use" in refused("serve", "panolite", "--port", server.port)


def test_off_the_loopback_it_demands_a_token(monkeypatch):
    monkeypatch.setattr(server_module, "listen", lambda *_: pytest.fail("it would have listened"))
    monkeypatch.delenv("PANOEXPORT_TOKEN", raising=False)
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example"):
        assert "needs a token" in refused("serve", "panolite", "--host", host)
    with pytest.raises(InputError, match="16 or more"):
        access.check_exposure("0.0.0.0", "secret")


def test_a_mask_applies_and_shutdown_finishes_what_was_admitted():
    mask = np.full((64, 128, 3), 255, np.uint8)
    mask[-8:] = 0
    with serving("panolite", "--mask", save_picture("mask.png", mask)) as server, begin_upload(server) as connection:
        assert np.isnan(np.load(io.BytesIO(server.ask(f"{PREDICT}&format=npy", ROOM).body))[-1]).all()
        wait_for(lambda: server.metric("panoexport_queue") == 1)
        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        connection.send(ROOM)
        assert Answer.on(connection).json["metric"]
        assert server.process.wait(30) == 0 and "Traceback" not in server.process.stderr.read()


def test_a_token_a_stalled_upload_and_a_batched_model(exported):
    model = exported("panolite", batch=2, level=True)[1]
    requests = [(path.read_bytes(), 1 + n / 10) for n, path in enumerate(list(checks.ROOMS) * 3)]
    with serving(model, "--upload-seconds", 1.5, token=TOKEN) as server, ThreadPoolExecutor(8) as clients:
        assert server.ask("/health", Host="robot.example").json["needs_token"]
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
            assert server.ask(PREDICT, ROOM, **headers).status == server.ask("/metrics", **headers).status == 401

        def post(request):
            path = f"/predict?format=npy&camera_height={request[1]}"
            return np.load(io.BytesIO(server.ask(path, request[0], Authorization=f"Bearer {TOKEN}").body))

        stalled = clients.submit(server.ask, PREDICT, b"", Authorization=f"Bearer {TOKEN}", Content_Length="9")
        with Engine(model, "cpu") as engine:
            for request, depth in zip(requests, clients.map(post, requests)):
                np.testing.assert_allclose(depth, engine(*request).depth, rtol=1e-3)
        assert server.metric("panoexport_batch_frames_sum") == len(requests)
        assert stalled.result().status == 408


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux")
def test_an_answer_that_is_never_read_is_dropped_and_does_not_block_shutdown(room):
    large = encoded(cv2.resize(room, (2048, 1024)), ".jpg")  # its cloud is more than the system's buffers hold
    with serving("panolite", "--upload-seconds", 1.5) as server, closing(server.connect()) as frozen:
        frozen.request("POST", f"{PREDICT}&format=cloud", large)
        assert int(frozen.getresponse().headers["Content-Length"]) > 20e6
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(30) == 0


def test_work_is_dropped_when_its_client_leaves():
    async def leave_while_waiting():
        events = asyncio.Queue()
        events.put_nowait({"type": "http.request", "body": b"picture"})
        events.put_nowait({"type": "http.disconnect"})
        await queue.run(Request({"type": "http", "headers": []}, events.get), worked_on.append)

    worked_on, released = [], threading.Event()
    with closing(Queue(Limits(1, 2, 1, 1, 1))) as queue:
        queue._pool.submit(released.wait, 30)
        with pytest.raises(HTTPException, match="client left"):
            asyncio.run(leave_while_waiting())
        released.set()
    assert (worked_on, queue.admitted) == ([], 0)


class Held(Backend):
    """Gives each frame back, once it is released. A frame of -1 fails its batch."""

    card, library = Card("held", (2, 1), "area", {"horizon": ""}, "", batch=4), "none"

    def __init__(self):
        self.released = threading.Event()

    def submit(self, frames, rotations):
        self.released.wait()
        if -1 in frames:
            raise RuntimeError("the batch failed")
        return lambda: {"horizon": np.array(frames)}


def test_frames_that_wait_go_together_and_each_gets_its_own_row():
    held, sizes = Held(), []
    shared = SharedBatches(held, sizes.append)
    with ThreadPoolExecutor(7) as pool:
        results = []
        for waiting, frame in enumerate([0, 1, 2, 3, 4, 5, -1]):
            results.append(pool.submit(lambda frame: shared.submit([frame], [None])()["horizon"].item(), frame))
            wait_for(lambda waiting=waiting: sizes and len(shared._waiting) == waiting)
        held.released.set()
    assert sizes == [1, 4, 2]
    assert [result.result() for result in results[:5]] == [0, 1, 2, 3, 4]
    assert all("batch failed" in str(result.exception()) for result in results[5:])
