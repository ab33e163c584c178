"""The pictures of the two tutorials, from the files on their pages."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from drawing import EXAMPLES, HERE, run_and_plot, save
from PIL import Image


def tutorial():
    page = (HERE.parent / "tutorial.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        for text in re.findall(r"```yaml\n(# pond.yaml\n.*?)```", page, re.DOTALL)[-1:]:
            Path(folder, "pond.yaml").write_text(text)
        save(run_and_plot("pond.yaml", "h", folder), "tutorial")


def regional():
    page = (HERE.parent / "regional.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", page, re.DOTALL):
            Path(folder, name).write_text(text)
        subprocess.run([sys.executable, EXAMPLES / "stand_ins.py"], cwd=folder, check=True)
        for line in re.findall(r"^halo (?:run|plot) .*", page, re.MULTILINE):
            subprocess.run([sys.executable, "-m", *line.split()], cwd=folder, check=True)
        left, right = (Image.open(Path(folder, f"{name}.png")) for name in ("december", "gauges"))
        both = Image.new("RGB", (left.width + right.width, left.height), "white")
        both.paste(left)
        both.paste(right, (left.width, (left.height - right.height) // 2))
        both.reduce(2).save(HERE / "regional.png", optimize=True)
