import io
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.logging import HistoryBuffer, MessageHub

from hit_mmaction.errors import InputError
from hit_mmaction.runtime.checkpoint_file import read_checkpoint

WEIGHTS = {"w": torch.arange(500.0)}


def as_bytes(contents, **options):
    file = io.BytesIO()
    torch.save(contents, file, **options)
    return file.getvalue()


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.hits += 1
            body = b"<html>Log in</html>" if self.path == "/login.pth" else as_bytes(WEIGHTS)
            self.send_response(404 if self.path == "/gone.pth" else 200)
            self.send_header("Content-Length", len(body) * (2 if self.path == "/cut.pth" else 1))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.setenv("HIT_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hits, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_url_is_downloaded_once_and_again_if_its_copy_is_damaged(server, tmp_path):
    for _ in range(2):
        torch.testing.assert_close(read_checkpoint(f"{server.url}/w.pth"), WEIGHTS)
    assert server.hits == 1
    (file,) = tmp_path.glob("weights/[!.]*")
    whole = file.read_bytes()
    file.write_bytes(whole[:1000] + bytes(500) + whole[1500:])
    torch.testing.assert_close(read_checkpoint(f"{server.url}/w.pth"), WEIGHTS)
    assert server.hits == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.pth", r"(?s)gone.pth \(HTTP 404\).*file's path.*Try the other"),
        ("cut.pth", r"(?s)Could not download .*cut.pth.*Try the other"),
        ("login.pth", "login.pth is cut short, damaged or not a checkpoint"),
    ],
)
def test_a_failed_download_says_what_to_do_and_is_not_kept(server, tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_checkpoint(f"{server.url}/{name}", remedy="Try the other.")
    assert not list(tmp_path.glob("weights/[!.]*"))


def test_hugging_face_names(tmp_path, monkeypatch):
    model = tmp_path / "models--owner--net.v1"
    (model / "snapshots/abc").mkdir(parents=True)
    (model / "refs").mkdir()
    (model / "refs/main").write_text("abc")
    safetensors.torch.save_file(WEIGHTS, model / "snapshots/abc/model.safetensors")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    torch.testing.assert_close(read_checkpoint("owner/net.v1"), WEIGHTS)
    with pytest.raises(InputError, match=r"(?s)owner/absent on Hugging Face.*Try the other"):
        read_checkpoint("owner/absent", remedy="Try the other.")


def test_what_mmengine_stores_is_read(tmp_path):
    hub = MessageHub("stored")
    hub.update_scalar("loss", 2.5)
    contents = {"hub": hub, "state": hub.state_dict(), "best": np.float32(3), "ids": np.arange(2)}
    torch.save(contents, tmp_path / "run.pth")
    read = read_checkpoint(tmp_path / "run.pth")
    assert read["hub"].get_scalar("loss").mean() == 2.5
    assert read["state"]["log_scalars"]["loss"].mean() == 2.5
    assert (read["best"], read["ids"].tolist()) == (3, [0, 1])


def test_code_is_refused_unrun(tmp_path):
    torch.save({"w": Call(os.mkdir, str(tmp_path / "ran"))}, tmp_path / "code.pth")
    with pytest.raises(InputError, match=r"code.pth holds code \(\w+.mkdir\)"):
        read_checkpoint(tmp_path / "code.pth")
    assert not (tmp_path / "ran").exists()


def test_getattr_reaches_only_the_log_statistics(tmp_path):
    torch.save({"w": Call(getattr, HistoryBuffer, "__init__")}, tmp_path / "code.pth")
    with pytest.raises(InputError, match="holds code"):
        read_checkpoint(tmp_path / "code.pth")


@given(st.floats(0, 0.99), st.sampled_from(["zip.pth", "legacy.pth", "w.safetensors"]))
def test_a_file_cut_anywhere_is_refused(tmp_path_factory, share, name):
    whole = (
        safetensors.torch.save(WEIGHTS)
        if name.endswith("safetensors")
        else as_bytes(WEIGHTS, _use_new_zipfile_serialization=name == "zip.pth")
    )
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(whole[: int(len(whole) * share)])
    with pytest.raises(InputError, match="cut short"):
        read_checkpoint(path)


def test_paths_that_hold_no_checkpoint(tmp_path):
    torch.save([1], tmp_path / "list.pth")
    for source, message in [
        ("work_dirs/latest.pth", "no such file"),
        (tmp_path, "is a folder"),
        (tmp_path / "list.pth", "holds a list"),
    ]:
        with pytest.raises(InputError, match=message):
            read_checkpoint(source)
