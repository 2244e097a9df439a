"""The manual's examples run, its links resolve, and its generated pages are current."""

import re
import runpy
import shlex
import subprocess
import sys
from types import ModuleType

import pytest

from nantonac.core.paths import BUNDLE_DIRECTORY

DOCS_DIRECTORY = BUNDLE_DIRECTORY / "docs"
USAGE = (DOCS_DIRECTORY / "usage.md").read_text(encoding="utf-8")
DEVELOPMENT = (DOCS_DIRECTORY / "development.md").read_text(encoding="utf-8")


def run_python_example(page_text):
    code = "".join(re.findall(r"```python\n(.*?)```", page_text, re.DOTALL))
    sys.modules["__main__"] = ModuleType("__main__")  # As in a notebook. conftest.py restores it.
    namespace = vars(sys.modules["__main__"])
    exec(code, namespace)
    return namespace


@pytest.mark.parametrize("command", re.findall(r"^nantonac .*", USAGE, re.MULTILINE))
def test_usage_command_prints_table(command):
    output = subprocess.check_output(
        [sys.executable, "-m", *shlex.split(command)], encoding="utf-8"
    )
    assert len(output.splitlines()) > 2


def test_usage_python_example_returns_recommendations():
    assert len(run_python_example(USAGE)["picks"]) == 18


def test_library_examples_evaluate_custom_method(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = run_python_example((DOCS_DIRECTORY / "library.md").read_text(encoding="utf-8"))
    assert set(results["table"]["method"]) == {"offset", "popular"}
    assert results["comparison"]["mean"].nunique() == 2


def test_development_cited_modules_exist():
    paths = re.findall(r"`([a-z_]+/[\w/]+\.py)`", DEVELOPMENT)
    roots = (BUNDLE_DIRECTORY, BUNDLE_DIRECTORY / "nantonac")
    assert paths
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


def test_reference_pages_match_generator():
    pages = runpy.run_path(DOCS_DIRECTORY / "generate_reference.py")["render_pages"]()
    assert {name: (DOCS_DIRECTORY / name).read_text(encoding="utf-8") for name in pages} == pages


def test_links_between_pages_resolve():
    pages = [BUNDLE_DIRECTORY / "README.md", *DOCS_DIRECTORY.glob("*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
