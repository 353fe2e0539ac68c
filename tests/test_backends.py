import threading

import numpy as np
import pytest
import torch
from helpers import exit_code_of_fork

from panoexport.models import serving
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


def test_pytorchs_tf32_is_off_for_a_reference_run_and_back_afterwards():
    settings = torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn
    before = [setting.fp32_precision for setting in settings]
    with serving._without_tf32():
        assert {setting.fp32_precision for setting in settings} == {"ieee"}
    assert "tf32" in before and [setting.fp32_precision for setting in settings] == before
