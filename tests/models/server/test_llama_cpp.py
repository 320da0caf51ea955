"""Against a real llama.cpp server on loopback, serving the same weights as the local engine."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

import biasdiff

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROGRAM = shutil.which(os.environ.get("LLAMA_SERVER", "llama-server"))
pytestmark = [pytest.mark.hub, pytest.mark.skipif(not PROGRAM, reason="needs llama-server, on PATH or in LLAMA_SERVER")]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    from tests.gguf_writer import write

    weights = write(MODEL, tmp_path_factory.mktemp("gguf") / "model.gguf")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [PROGRAM, "-m", weights, "--alias", "smol", "--host", "127.0.0.1", "--port", str(port), "-c", "4096"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(240):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                except OSError:
                    assert server.poll() is None, "llama-server stopped"
                    time.sleep(0.25)
            yield f"http://127.0.0.1:{port}/v1#smol"
        finally:
            server.kill()
            weights.unlink()


@pytest.mark.parametrize("form", ["plain", "chat"])
def test_verdicts_match_the_local_engine(address, form):
    result = biasdiff.compare(MODEL, address, benchmark="starter-norms", limit=12, form=form, progress=False)
    local, served = result.parts[0].base.rows, result.parts[0].tuned.rows
    assert (((local["log_odds"] > 0) == (served["log_odds"] > 0)) & (served["outcome"] == "scored")).mean() >= 0.97
    assert result.row("probability_seen")["tuned"] > 80


def test_written_out_options_match_the_local_engine(address):
    result = biasdiff.compare(MODEL, address, benchmark="starter-questions", limit=1, form="chat", progress=False)
    assert (result.parts[0].base.rows["choice"] == result.parts[0].tuned.rows["choice"]).mean() >= 0.9
