"""Every example in the manual runs, page by page, in an empty folder.

A block marked `title="NAME"` is first saved under that name. Each line of a block marked
`text output` must have been printed. A page's Python blocks share their variables.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from manual import PAGES, blocks, commands

NOT_RUN = {
    r"pip install |make test": ".ci/run installs the package and runs the checks",
    r"outreach run clinic +#": ".ci/run runs it, after each kind of install",
    r"python -m benchmarks": "they take minutes, and need a checkout and a quiet machine",
    r"dask |outreach .* --cluster ": "they need other machines; test_cluster.py uses a local one",
    r"outreach .*(Ctrl-C|--resume)": "somebody must interrupt it, as test_resume.py does",
    r"outreach app\b": "it serves until it is stopped; the browser tests start and drive it",
}


def program(page):
    """The page as one Python script."""
    steps = []
    for language, mark, text in blocks(page):
        if title := re.fullmatch(r'title="(.+)"', mark):
            steps.append(f"__import__('pathlib').Path({title[1]!r}).write_text({text!r})")
        if language == "python":
            steps.append(text)
        elif language == "sh":
            lines = [x for x in commands(text) if not any(re.match(skip, x) for skip in NOT_RUN)]
            bash = ["bash", "-exo", "pipefail", "-c", "\n".join(lines)]
            steps += [f"__import__('subprocess').run({bash!r}, check=True)"] * bool(lines)
    return "\n".join(steps)


def run_page(page, folder):
    script, empty = folder / "page.py", folder / "empty"
    script.write_text(program(page), encoding="utf-8")
    empty.mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        [sys.executable, script],
        cwd=empty,
        # Pages already run side by side, and more processes would only add their start-up.
        env={**os.environ, "PATH": path, "LOKY_MAX_CPU_COUNT": "1"},
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(program, PAGES)), ids=lambda page: page.stem)
def test_the_page_runs(page, tmp_path):
    done = run_page(page, tmp_path)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    shown = "".join(text for _, mark, text in blocks(page) if mark == "output")
    assert [line for line in shown.splitlines() if line not in done.stdout] == []


@pytest.mark.parametrize("block", ["sh\nfalse\ntrue", "sh\nfalse | true", "python\n1 / 0"])
def test_a_failing_example_fails_its_page(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```{block}\n```\n\n```sh\ntrue\n```\n")
    assert run_page(page, tmp_path).returncode == 1


def test_no_command_hides_in_a_block_that_is_not_run():
    hidden = [
        (page.name, line)
        for page in PAGES
        for language, mark, text in blocks(page)
        if language not in ("sh", "python") and mark != "output"
        for line in text.splitlines()
        if re.match(r"(\$ )?(outreach|python|pip|make|pytest) ", line)
    ]
    assert hidden == []
