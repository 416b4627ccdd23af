import subprocess
import sys

from pivot.storage.scratch import ScratchDirectory


def test_a_dead_processs_folder_is_cleared_and_a_live_ones_is_not(tmp_path):
    live = ScratchDirectory(tmp_path)
    script = "import os, pathlib, sys; from pivot.storage.scratch import ScratchDirectory as S;"
    script += "held = S(pathlib.Path(sys.argv[1])); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    ScratchDirectory(tmp_path).close()
    assert list(tmp_path.iterdir()) == [live.path]
    live.close()
