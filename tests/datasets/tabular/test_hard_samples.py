"""The sample inputs that have the shapes of real public files."""

import json
import warnings

import pytest

import nantonac
from nantonac.datasets.reading import AmbiguousInputError


def convert_options(arguments):
    pairs = zip(arguments[::2], arguments[1::2], strict=True)
    options = {name.removeprefix("--").replace("-", "_"): value for name, value in pairs}
    return {name: value.split(",") if "," in value else value for name, value in options.items()}


def is_expected_result(dataset, case):
    frame = dataset.to_frame().dropna(subset=case["column"])
    questions = frame.loc[frame["name"] == case["item"], "question"]
    training = [q.id for q in dataset.questions if q.role == "preference"]
    selected = set(questions) & set(training) or set(questions)
    groups = [{q.id for q in rounds} for rounds in dataset.question_groups.values()]
    frame = frame[frame["question"].isin(next((g for g in groups if g & selected), ()))]
    values = frame.loc[frame["name"] == case["item"], case["column"]]
    actual = {"count": len(values), "mean": values.mean(), "item_count": frame["item"].nunique()}
    return all(actual[key] == pytest.approx(case[key], abs=1e-3) for key in actual.keys() & case)


def test_load_hard_samples_returns_expected_result_or_asks(sample_inputs):
    cases = json.loads((sample_inputs / "hard/expected.json").read_text(encoding="utf-8"))
    assert cases
    failures = []
    for case in cases:
        path = sample_inputs / "hard" / case["file"]
        datasets = []
        try:
            datasets.append(nantonac.load(path))
        except AmbiguousInputError as error:
            if not case["may_ask"]:
                failures.append((case["file"], str(error)))
        if "options" in case:
            datasets.append(nantonac.load(path, **convert_options(case["options"])))
        elif not datasets:
            with warnings.catch_warnings(action="ignore"):
                datasets.append(nantonac.load(path, schema=nantonac.detect_schema(path)))
        failures += [case["file"] for data in datasets if not is_expected_result(data, case)]
    assert failures == []
