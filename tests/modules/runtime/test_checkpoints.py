import torch

from focus_pl.modules.runtime.checkpoints import AtomicCheckpointIO


def test_a_url_goes_to_its_file_system(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io, url = AtomicCheckpointIO(), f"memory://{tmp_path.name}/last.ckpt"
    io.save_checkpoint({"weight": torch.ones(2)}, url)
    assert io.load_checkpoint(url)["weight"].tolist() == [1, 1]
    assert not any(tmp_path.iterdir())
