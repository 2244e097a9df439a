import pytest

from nantonac.survey.definition import editing
from nantonac.survey.definition.parsing import validate_study

STEPS = [
    {"id": "sort1", "kind": "sort", "set": "all", "role": "reference", "prompt": "Sort them"},
    {"id": "liking", "kind": "rate"},
]


@pytest.fixture
def study(make_study):
    return make_study(steps=STEPS, sets={"all": {}}, counterbalance=["sort1", "liking"])


def test_restore_step_without_later_edits_restores_definition(study):
    data = study.to_dict()
    removed = editing.remove_step(data, 0)
    assert data["counterbalance"] is None
    assert editing.restore_step(data, removed) == 0
    assert data == study.to_dict()


def test_restore_step_after_conflicting_edits_keeps_definition_valid(study):
    data = study.to_dict()
    removed = editing.remove_step(data, 0)
    editing.remove_set(data, "all")
    editing.add_step(data, "sort")
    data["steps"][-1]["role"] = "reference"
    editing.restore_step(data, removed)
    step = validate_study(data).steps[0]
    assert (step.id, step.prompt, step.role, step.set) == ("sort2", "Sort them", "other", None)
    assert data["counterbalance"] == ["sort2", "liking"]


def test_restore_step_without_counterbalanced_step_omits_counterbalance(study):
    data = study.to_dict()
    removed = editing.remove_step(data, 1)
    data["steps"][0]["id"] = "renamed"
    editing.restore_step(data, removed)
    assert validate_study(data).counterbalance is None


def test_add_step_id_in_other_letter_case_generates_distinct_id(make_study):
    data = make_study(steps=[{"id": "Sort1", "kind": "sort"}]).to_dict()
    editing.add_step(data, "sort")
    assert list(validate_study(data).rounds) == ["Sort1", "sort2"]


def test_restore_step_id_reused_in_other_letter_case_generates_distinct_id(study):
    data = study.to_dict()
    removed = editing.remove_step(data, 1)
    data["steps"][0]["id"] = "Liking"
    editing.restore_step(data, removed)
    assert list(validate_study(data).rounds) == ["Liking", "rate1"]
