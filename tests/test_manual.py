"""Runs or checks the examples in the README and the manual. CONTRIBUTING.md has the rules."""

import ast
import functools
import itertools
import os
import re
import runpy
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import conebeam as cb
import numpy as np
import pytest
import tomllib

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("CONEBEAM_BIN", ROOT / "build/bin/conebeam")).resolve()
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
HOOK = runpy.run_path(str(ROOT / "scripts/mkdocs_hook.py"))
LAUNCHERS = {"mpirun", "mpiexec", "srun", "time"}

help_of = functools.cache(HOOK["help_of"])


def blocks_of(page):
    """The language, title and text of each fenced block."""
    pattern = r'(?ms)^( *)```(\w*)(?: title="(.*?)")?\n(.*?)^\1```$'
    markdown = (ROOT / page).read_text()
    found = re.findall(pattern, markdown)
    assert 2 * len(found) == len(re.findall(r"(?m)^ *```", markdown)), f"{page} has an odd fence"
    return [(language, title, textwrap.dedent(text)) for _, language, title, text in found]


def needs_torch(page):
    texts = [text for language, _, text in blocks_of(page) if language == "python"]
    return any(re.search(r"import (conebeam\.)?torch", text) for text in texts)


def shell(script):
    path = f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    result = subprocess.run(
        command, env=os.environ | {"PATH": path}, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, f"{script}\n{result.stderr}"
    return result.stdout + result.stderr


def run(blocks):
    """Runs blocks in this folder. Returns what the commands printed, and Python's variables."""
    printed, names = "", {"cb": cb, "np": np}
    for language, title, text in blocks:
        if title:
            Path(title).write_text(text)
        elif language == "sh":
            printed += shell(text)
        elif language == "python":
            exec(text, names)
    return printed, names


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    shell(f"""cd {shlex.quote(str(folder))}
        conebeam simulate -o scan --views 60 --detector 48 --counts --phantom asymmetric
        conebeam fdk scan -o volume.nii""")
    return folder


@pytest.fixture
def folder(template, tmp_path, monkeypatch):
    """Enters a new folder that holds a small scan and its volume."""
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [
        # scripts/test repeats the tests whose names hold "torch" in an environment that has it.
        pytest.param(page, id=f"{page}-torch" if needs_torch(page) else page)
        for page in PAGES
        if page not in ("docs/tutorial.md", "docs/python.md")
        and {"sh", "python"} & {language for language, _, _ in blocks_of(page)}
    ],
)
def test_the_examples_run(page, folder):
    if needs_torch(page):
        pytest.importorskip("torch")
    run(blocks_of(page))


def test_the_introduction_to_python(folder):
    _, names = run(blocks_of("docs/python.md"))
    solved, streaky = (np.linalg.norm(names[key] - names["full"]) for key in ("solved", "streaky"))
    assert solved < 0.75 * streaky


def test_the_tutorial(tmp_path, monkeypatch):
    if not (data := os.environ.get("CONEBEAM_TEST_DATA")):
        pytest.skip("CONEBEAM_TEST_DATA is not set")
    (tmp_path / "cylinder").mkdir()
    for view in Path(data, "cylinder-benchtop/projections").iterdir():
        shutil.copyfile(view, tmp_path / "cylinder" / view.name)
    monkeypatch.chdir(tmp_path)

    # The test data are the published images, binned 2 x 2, so their pitch is twice the tutorial's.
    blocks = blocks_of("docs/tutorial.md")
    printed, _ = run((*head, text.replace("0.37026", "0.74052")) for *head, text in blocks)
    found = tomllib.loads(Path("job.toml").read_text())
    assert (found["direction"], found["rings"]) == ("reversed", True)
    assert 2 * found["axis-column"] + 0.5 == pytest.approx(176.65, abs=0.3)
    assert float(re.search(r"(?m)^mean +(\S+)", printed)[1]) == pytest.approx(0.019, rel=0.1)


def calls_in(script):
    """The arguments of each call of conebeam in a shell script."""
    script = script.replace("\\\n", " ").replace("conebeam-rtkfdk", "conebeam rtkfdk")
    for line in script.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, command in itertools.groupby(lexer, lambda word: set(word) <= set("|&;<>")):
            words = [word for word in command if not re.match(r"\w+=", word)]
            names = [Path(word).name for word in words]
            if "conebeam" in names and names[0] in {"conebeam", *LAUNCHERS}:
                yield words[names.index("conebeam") + 1 :]


def options_in(help_text):
    names = re.findall(r"(?m)^  (-\S+)", help_text.partition("\nExamples:")[0])
    return {option for name in names for option in name.split(",")}


@pytest.mark.parametrize("page", PAGES)
def test_the_other_examples_are_well_formed(page):
    for language, _, text in blocks_of(page):
        assert language, f"this block names no language:\n{text}"
        if language == "py":
            ast.parse(text)
        elif language == "toml":
            tomllib.loads(text)
        elif language == "bash":
            for command, *arguments in calls_in(text):
                assert re.search(rf"(?m)^  (-h,)?{command} ", help_of()), text
                given = {word.split("=")[0] for word in arguments if re.match("--?[a-z]", word)}
                assert given <= options_in(help_of(command)), text


def test_calls_are_found_behind_launchers_and_pipes():
    script = """A=1 mpirun -n 2 bin/conebeam fdk 'a b' \\
        --x | tee --y; cd conebeam; conebeam-rtkfdk -g g  # conebeam --z"""
    assert list(calls_in(script)) == [["fdk", "a b", "--x"], ["rtkfdk", "-g", "g"]]


def test_the_reference_has_every_option_and_function():
    commands = "\n".join(HOOK["describe_commands"]())
    names = re.findall(r"(?m)^## (.*)", commands)
    assert {"fdk", "rabbitct"} < set(names)
    for name in names:
        for option in options_in(help_of(name)) - {"-h", "--help"}:
            assert re.search(rf"[>,]{option}\b", commands), f"{name} {option}"
    package = "\n".join(HOOK["describe_package"]())
    assert set(cb.__all__) < set(re.findall(r"(?m)^### `(.*)`", package))
