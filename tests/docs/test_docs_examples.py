"""Runs the examples on each page of the manual, in an empty folder with examples/ copied in.

- A `yaml` block whose first line is `# NAME.yaml` is written to that file, and so is a `csv` block.
- The `python` blocks of a page run in turn, in one namespace.
- Each `halo ...` or `python NAME.py` line of a `bash` block runs, and must succeed.

What cannot run here is fenced as `text` or `console`.
"""

import re
import runpy
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest
from support import EXAMPLES, ROOT
from support.command import halo

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^halo .*|^python \w+\.py$", re.MULTILINE)


def run_page(page):
    """Returns how many examples ran."""
    text, namespace, count = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, 0
    for block in BLOCK.finditer(text):
        language, body = block[2], textwrap.dedent(block[3])
        if language in ("yaml", "csv") and (named := re.match(rf"# (\S+\.{language})\n", body)):
            Path(named[1]).write_text(body, encoding="utf-8")
        elif language == "python":
            above = "\n" * text.count("\n", 0, block.start(3))  # so a traceback has the page's line
            exec(compile(above + body, str(page), "exec", dont_inherit=True), namespace)
            count += 1
        elif language == "bash":
            for line in COMMAND.findall(body.replace("\\\n", " ")):
                run_line(line)
                count += 1
    return count


def run_line(line):
    if line.startswith("python "):
        runpy.run_path(line.removeprefix("python "), run_name="__main__")
        return
    arguments, target = shlex.split(line, comments=True)[1:], None
    if arguments[-2:-1] == [">"]:
        *arguments, _, target = arguments
    result = halo(*arguments)
    assert result.status == 0, f"{line}\n{result.stderr}"
    if target:
        Path(target).write_text(result.stdout, encoding="utf-8")


def marked(page):
    """The regional model runs for a year, which is slow without the optimiser."""
    return pytest.param(page, marks=[pytest.mark.optimised] if page.stem == "regional" else [])


@pytest.mark.parametrize("page", [marked(page) for page in PAGES], ids=lambda page: page.name)
def test_the_examples_on_a_page_run(page):
    shutil.copytree(EXAMPLES, "examples", ignore=shutil.ignore_patterns("*.zarr", "__pycache__"))
    ran = run_page(page)
    assert ran >= page.read_text(encoding="utf-8").count("```python\n")


@pytest.mark.parametrize(
    "broken", ["```python\nassert 1 == 2\n```\n", "```bash\nhalo plan absent.yaml\n```\n"]
)
def test_a_broken_example_fails(broken):
    Path("page.md").write_text(broken)
    with pytest.raises(AssertionError):
        run_page(Path("page.md"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_on_a_page_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
