"""The notebooks run in a Jupyter kernel."""

import nbformat
from nbclient import NotebookClient

from nantonac.core.paths import BUNDLE_DIRECTORY

NOTEBOOK_DIRECTORY = BUNDLE_DIRECTORY / "notebooks"


def read_notebook(name):
    return nbformat.read(NOTEBOOK_DIRECTORY / name, as_version=4)


def execute_notebook(notebook):
    NotebookClient(notebook, timeout=300).execute(cwd=str(NOTEBOOK_DIRECTORY))
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def test_tour_renders_every_result_as_html():
    outputs = execute_notebook(read_notebook("tour.ipynb"))
    results = [output.data for output in outputs if output.output_type == "execute_result"]
    assert len(results) > 10
    assert all("text/html" in result for result in results)


def test_homework_checks_fail_with_starter_code_and_pass_with_solutions():
    notebook, solved_cells = read_notebook("homework.ipynb"), read_notebook("homework.ipynb").cells
    for cell in solved_cells:
        cell.id += "-solved"
        if "exercise" in cell.metadata.get("tags", ()):
            cell.source = "%run -i solutions/homework.py"
    notebook.cells += solved_cells
    text = "".join(output.get("text", "") for output in execute_notebook(notebook))
    starter_text, _, solved_text = text.partition("counts: correct")
    assert starter_text.count("not yet") == 5
    assert (solved_text.count("correct"), solved_text.count("not yet")) == (5, 0)
