from types import SimpleNamespace

from biasdiff.core import progress


def test_the_time_left_counts_neither_loading_nor_what_a_resumed_job_had_done(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 20, 80]).__next__))
    with progress.progress_bar("Training") as advance:
        advance(0.5)
        advance(0.6)
    assert "Training: 60%, about 4:00 left" in capsys.readouterr().err
