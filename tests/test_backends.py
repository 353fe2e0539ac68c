import threading

import numpy as np
import pytest
from helpers import exit_code_of_fork

from panoexport.runtime import Engine, backends, files
from panoexport.runtime.backends import ort


@pytest.mark.parametrize("used", [False, True])
def test_a_forked_child_can_use_and_close_an_engine(used, room):
    with Engine(backends.open_backend(files.BUILTIN_ONNX, "cpu", threads=4)) as engine:
        expected = engine.raw(room)["depth"]

        def child():
            if used:
                np.testing.assert_array_equal(engine.raw(room)["depth"], expected)
            engine.close()

        assert exit_code_of_fork(child) == 0


def test_no_graph_is_captured_while_another_thread_could_use_cuda(monkeypatch):
    threads = [threading.main_thread(), threading.Thread(name="panoexport-ort_0")]
    monkeypatch.setattr(threading, "enumerate", lambda: threads)
    assert ort._may_capture()
    threads.append(threading.Thread(name="loader"))
    assert not ort._may_capture()
