"""Compare result tables with plain loops, and exports with simulated respondents' input."""

import io
import random
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats

from benchmarks.study_filling import insert_simulated_responses
from nantonac import NantonacError, load
from nantonac.analysis.result import Analysis
from nantonac.analysis.sections import build_sections
from nantonac.analysis.summary import build_item_table
from nantonac.charts import survey as charts
from nantonac.core.dataset import Attribute
from nantonac.core.limits import Limit
from nantonac.datasets import writers
from nantonac.datasets.files import SourceFiles
from nantonac.survey import limits
from nantonac.survey.definition.parsing import load_preset
from nantonac.survey.export.formats import export_responses, list_formats
from nantonac.survey.results import TABLE_BUILDERS
from nantonac.survey.tokens import generate_token
from nantonac.web.ui.survey import results as results_section

PROFILE_STEPS = [
    {"id": "age", "kind": "choice", "prompt": "?", "options": ["20", "30", "40"]},
    {"id": "note", "kind": "text", "prompt": "?", "optional": True},
]


def submit_responses(studies, code, respondent_count):
    """Return {(respondent, step): (displayed ids, {item_id: rank or rating})}."""
    rng, submitted = random.Random(0), {}
    for number in range(1, respondent_count + 1):
        session = studies.get_session(code, generate_token(), {"PROLIFIC_PID": f"pid-{number}"})
        screen = session.start()
        has_submitted = False
        while screen.step and not (number == 2 and has_submitted):
            step, displayed = screen.step, [item.id for item in screen.items]
            has_submitted = True
            order = sorted(displayed, key=lambda item_id: int(item_id) + rng.gauss(0, 2))
            if step.kind == "sort":
                answer, values = order, {item_id: rank for rank, item_id in enumerate(order, 1)}
            elif step.has_items:
                answer = {
                    item_id: max(len(step.labels) - n // 2, 1) for n, item_id in enumerate(order)
                }
                answer |= {displayed[0]: None} if step.skip else {}
                values = {item_id: value for item_id, value in answer.items() if value}
            else:
                answer, values = rng.choice(step.options or ["=cmd()", "おいしい, very", ""]), {}
            submitted[f"r{number}", step.id] = (displayed, values)
            screen = session.submit(screen.key, answer, 4, 10 + number)
    return submitted


@pytest.fixture
def study_data(studies, create_open_study):
    steps = [
        {"id": "order", "kind": "sort", "set": "x"},
        {"id": "liking", "kind": "rate", "set": "x", "skip": "Never tried"},
        *PROFILE_STEPS,
    ]
    code = create_open_study(steps=steps, sets={"x": {"draw": 4}}, panel={})
    submitted = submit_responses(studies, code, 20)
    return studies.load_responses(code), submitted


def get_answers(dataset):
    frame = dataset.to_frame()
    value = frame["rank"].fillna(frame["rating"])
    step = frame["question"].str.split().str[0]
    return set(zip(frame["respondent"], step, frame["name"], value, strict=True))


def read_export(*arguments, **options):
    return b"".join(export_responses(*arguments, **options).chunks)


def reload_export(responses, export_format, **reading):
    file = export_responses(responses, export_format)
    return load(SourceFiles.from_bytes(file.filename, b"".join(file.chunks)), **reading)


def test_dataset_matches_submitted_answers(database, study_data):
    responses, submitted = study_data
    item_names = {item.id: item.name for item in responses.study.catalogue}
    expected = {
        (*key, item_names[item_id], value)
        for key, (_, values) in submitted.items()
        for item_id, value in values.items()
    }
    assert get_answers(responses.dataset) == expected
    long = pd.read_csv(io.BytesIO(read_export(responses)), dtype={"item": str})
    for row in long.itertuples():
        assert submitted[row.respondent, row.question][0][row.shown_at_position - 1] == row.item


def test_dataset_attributes_are_choices_and_absent_from_public_responses(studies, study_data):
    responses, _ = study_data
    answers = responses.step_answers["age"]
    expected = dict(zip(responses.ids[answers.respondent_index], answers.value, strict=True))
    expected["r2"] = None
    for dataset in (responses.dataset, responses.apply_filters(finished_only=True).dataset):
        assert dataset.attributes == (
            Attribute("age", tuple(expected[respondent] for respondent in dataset.respondents)),
        )
    long = pd.read_csv(io.BytesIO(read_export(responses)), dtype=str)
    assert long.groupby("respondent")["age"].first().dropna().to_dict() | {"r2": None} == expected
    assert "note" not in long
    assert studies.load_public_responses(responses.stored.code).dataset.attributes == ()


def test_result_tables_match_plain_loops(studies, study_data):
    responses, submitted = study_data
    orders = {
        respondent: entry for (respondent, step), entry in submitted.items() if step == "order"
    }
    liking = {
        respondent: entry[1] for (respondent, step), entry in submitted.items() if step == "liking"
    }
    ranks = defaultdict(list)
    for _, values in orders.values():
        for item_id, rank in values.items():
            ranks[item_id].append(rank)
    for row in studies.compute_result_table(responses, "consensus").itertuples():
        item_ranks = ranks[row.item]
        assert (row.mean_rank, row.n) == (pytest.approx(np.mean(item_ranks)), len(item_ranks))
        if len(set(item_ranks)) > 1:
            interval = stats.ttest_1samp(item_ranks, 0).confidence_interval()
            assert [row.low, row.high] == pytest.approx(np.clip(interval, 1, 4))
        assert row.low < row.high

    contradicting_count = sum(
        any(
            (orders[respondent][1][a] - orders[respondent][1][b]) * (ratings[a] - ratings[b]) > 0
            for a, b in combinations(ratings, 2)
        )
        for respondent, ratings in liking.items()
    )
    (row,) = studies.compute_result_table(responses, "contradictions").itertuples()
    wilson = stats.binomtest(contradicting_count, 19).proportion_ci(method="wilson")
    assert (row.contradicting, row.n) == (contradicting_count, 19)
    assert [row.low, row.high] == pytest.approx(list(wilson))

    rho = [
        stats.spearmanr(range(4), [values[item_id] for item_id in displayed])[0]
        for displayed, values in orders.values()
    ]
    rated = [
        [-values[item_id] for item_id in displayed if item_id in values]
        for (_, step), (displayed, values) in submitted.items()
        if step == "liking"
    ]
    with_ties = [stats.spearmanr(range(3), row)[0] for row in rated if len(set(row)) > 1]
    expected = [np.mean(rho), np.mean(with_ties)]
    assert studies.compute_result_table(responses, "start-order")["rho"].tolist() == pytest.approx(
        expected
    )
    histogram = (
        studies.compute_result_table(responses, "ratings")
        .query("count > 0")
        .set_index(["item", "rating"])
    )
    assert histogram["count"].to_dict() == Counter(
        pair for ratings in liking.values() for pair in ratings.items()
    )
    drop_out = studies.compute_result_table(responses, "drop-out")
    assert drop_out["reached"].tolist() == [20, 20, 19, 19]
    assert drop_out["stopped"].tolist() == [0, 1, 0, 0]
    assert studies.compute_result_table(responses, "times")["seconds_median"][0] == 20.5
    assert studies.compute_result_table(responses, "choices")["count"].sum() == 19


def test_drop_out_table_counterbalanced_steps_follows_each_sequence(
    studies, create_open_study, create_session, answer_steps
):
    code = create_open_study(counterbalance=["order", "liking"])
    for steps in (1, 2, 1, 1, 1, 0):
        answer_steps(create_session(code), steps)
    table = studies.compute_result_table(studies.load_responses(code), "drop-out")
    assert table.set_index("step")["stopped"].to_dict() == {"order": 1, "liking": 4}


def test_flags_filter_responses_without_deleting_them(studies, create_open_study, create_session):
    code = create_open_study()
    for moves, seconds, ratings in [(2, 20, 2), (2, 1, 2), (2, 700, 2), (0, 20, 2), (2, 20, 3)]:
        session = create_session(code)
        screen = session.start()
        ids = [item.id for item in screen.items]
        key = session.submit(screen.key, ids, moves, seconds).key
        session.submit(key, dict.fromkeys(ids, 3) | {"1": ratings}, 5, seconds)
    flags = studies.load_responses(code).flags
    assert flags.to_numpy().tolist() == np.eye(5, 4, -1, dtype=bool).tolist()
    filtered = studies.load_responses(code, excluded_flags=["too-slow"])
    assert list(filtered.ids) == ["r1", "r2", "r4", "r5"]
    assert load(f"study:{code}:clean").respondents == ("r1",)
    assert len(load(f"study:{code}").respondents) == 5
    table = studies.compute_result_table(studies.load_responses(code), "start-order")
    assert table["rho"][0] == pytest.approx(1)


@pytest.mark.parametrize("respondent_count", [0, 1, 3])
def test_tables_charts_and_exports_few_respondents_succeed(
    studies, create_open_study, make_study, respondent_count
):
    code = create_open_study(steps=[*make_study().to_dict()["steps"], *PROFILE_STEPS])
    submit_responses(studies, code, respondent_count)
    responses = studies.load_responses(code)
    table = {name: studies.compute_result_table(responses, name) for name in TABLE_BUILDERS}
    assert not any(frame.isna().any(axis=None) for frame in table.values())
    all_charts = [
        charts.build_drop_out_chart(table["drop-out"]),
        charts.build_times_chart(table["times"]),
        charts.build_ratings_chart(table["ratings"], "liking"),
        charts.build_choices_chart(table["choices"], "age"),
        charts.build_contradictions_chart(table["contradictions"]),
        charts.build_start_order_chart(table["start-order"]),
    ]
    assert all(chart.to_dict()["datasets"] for chart in all_charts)
    for export_format in list_formats(responses.study).keys() - (
        set() if respondent_count else {"preflib"}
    ):
        assert read_export(responses, export_format, panel_ids=True)


@pytest.mark.parametrize("export_format", ["long", "wide", "xlsx", "all"])
def test_export_each_format_round_trips(study_data, export_format):
    responses, _ = study_data
    reloaded = reload_export(responses, export_format)
    assert get_answers(reloaded) == get_answers(responses.dataset)
    assert reloaded.respondents == responses.dataset.respondents
    assert reloaded.attributes == responses.dataset.attributes


@pytest.mark.parametrize("export_format", ["long", "wide", "respondents", "xlsx"])
def test_export_batch_size_does_not_change_content(study_data, export_format, monkeypatch):
    def read_content():
        content = read_export(study_data[0], export_format, panel_ids=True)
        if export_format == "xlsx":
            return list(openpyxl.load_workbook(io.BytesIO(content)).active.values)
        return content

    expected = read_content()
    monkeypatch.setattr(writers, "_BATCH_CELLS", 100)
    assert len(list(export_responses(study_data[0], export_format).chunks)) > 3
    assert read_content() == expected


@pytest.mark.parametrize("export_format", ["wide", "xlsx", "all"])
def test_export_too_large_raises_before_first_chunk(study_data, export_format, monkeypatch):
    monkeypatch.setattr(limits, "WIDE_CELLS", Limit(1, "cells"))
    with pytest.raises(NantonacError, match="The wide table"):
        export_responses(study_data[0], export_format)


@pytest.mark.parametrize("export_format", ["long", "wide"])
def test_export_rounds_are_all_training_data(studies, create_open_study, export_format):
    steps = [{"id": "order", "kind": "sort", "set": "x", "rounds": 3}]
    code = create_open_study(steps=steps, sets={"x": {"draw": 2}})
    submit_responses(studies, code, 6)
    responses = studies.load_responses(code, finished_only=True)
    for dataset in (responses.dataset, reload_export(responses, export_format)):
        assert dataset.preferences.orders.row_count == 5 * 3
        assert list(dataset.question_groups) == ["order"]


def test_export_kamishima_preset_round_trips_in_every_layout(studies, create_open_study):
    code = create_open_study(load_preset("kamishima2003"))
    submit_responses(studies, code, 8)
    responses = studies.load_responses(code)
    for export_format in ("long", "wide"):
        reloaded = reload_export(responses, export_format)
        assert get_answers(reloaded) == get_answers(responses.dataset)
        training_ids = {q.id.split()[0] for q in reloaded.questions if q.role == "preference"}
        assert "order-b" in training_ids
        assert training_ids <= {"order-b", "rating-b"}
    finished = responses.apply_filters(finished_only=True).dataset
    number = {item_id: str(n) for n, item_id in enumerate(finished.respondents, 1)}
    expected = {
        (number[respondent], *rest) for respondent, *rest in get_answers(finished) if "-" in rest[0]
    }
    assert get_answers(reload_export(responses, "sushi")) == expected
    for name in ("order-b.soi", "rating-b.cat"):
        reloaded = reload_export(responses, "preflib", sheet=name[:-4])
        step_rows = [row[2:] for row in get_answers(responses.dataset) if row[1] == name[:-4]]
        assert Counter(row[2:] for row in get_answers(reloaded)) == Counter(step_rows)


def test_export_escapes_formulas_and_omits_panel_ids_by_default(study_data):
    responses, _ = study_data
    wide = read_export(responses, "wide")
    assert wide.startswith(b"\xef\xbb\xbf")
    assert "order rank (1 is best) [抹茶]" in wide.decode()
    assert b",'=cmd()" in wide
    sheet = openpyxl.load_workbook(io.BytesIO(read_export(responses, "xlsx"))).active
    cells = [cell for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=cmd()"} == {"s"}
    for export_format in ("long", "wide", "respondents"):
        assert b"pid-3" not in read_export(responses, export_format)
        assert b"pid-3" in read_export(responses, export_format, panel_ids=True)
    with pytest.raises(NantonacError, match="cannot be exported as 'sushi'"):
        export_responses(responses, "sushi")


@pytest.mark.parametrize("export_format", ["wide", "xlsx"])
@pytest.mark.parametrize(
    "items",
    [
        ["Other", "Score", "Price - Text", "Name"],
        ["3", "1", "2", "4"],
        ["First choice", "Second choice", "Third choice"],
        ["<b>Bold</b>", "M&amp;M", "a] b", "Tea [2]"],
    ],
)
def test_export_wide_ambiguous_item_names_round_trips(
    studies, create_open_study, items, export_format
):
    code = create_open_study(items=items)
    submit_responses(studies, code, 8)
    responses = studies.load_responses(code)
    assert get_answers(reload_export(responses, export_format)) == get_answers(responses.dataset)


@pytest.mark.parametrize("export_format", ["wide", "xlsx"])
@pytest.mark.parametrize(
    "steps",
    [
        [
            {"id": "order", "kind": "sort"},
            {"id": "retest", "kind": "sort", "role": "reference"},
            {"id": "price", "kind": "grid", "prompt": "?", "labels": ["Low", "Medium", "High"]},
        ],
        [{"id": "price", "kind": "grid", "prompt": "?", "labels": ["Low", "Medium", "High"]}],
    ],
)
def test_export_wide_restores_roles_and_simulated_flag(
    studies, create_open_study, steps, export_format
):
    code = create_open_study(steps=steps)
    submit_responses(studies, code, 8)
    responses = studies.load_responses(code)
    responses = replace(responses, stored=replace(responses.stored, simulated=True))
    reloaded = reload_export(responses, export_format)
    expected = {question.id: question.role for question in responses.dataset.questions}
    assert {question.id.split()[0]: question.role for question in reloaded.questions} == expected
    assert reloaded.simulated


def test_study_with_rounds_pools_them_in_consensus_and_filtered_analysis(
    studies, create_open_study, create_session, answer_steps
):
    steps = [{"id": "order", "kind": "sort", "set": "x", "rounds": 3}]
    code = create_open_study(steps=steps, sets={"x": {"draw": 3, "design": "adaptive"}})
    for step_count in [3] * 8 + [1] * 2:
        answer_steps(create_session(code), step_count)
    responses = studies.load_responses(code, finished_only=True)
    table = studies.compute_result_table(responses, "consensus")
    expected = build_item_table(responses.dataset).set_index("item")["consensus_rank"]
    assert table["step"].tolist() == ["order"] * 5
    assert table["consensus_rank"].tolist() == expected[table["item"]].tolist()
    assert "adaptive" in table.attrs["notes"][0]
    (section,) = build_sections(Analysis(responses.dataset), "utilities")
    for text in ("8 respondents", "all 24 orders", "adaptive design", "unfinished were excluded"):
        assert text in section.methods


def test_results_of_large_study_lag_until_refresh_or_withdrawal(
    studies, create_open_study, monkeypatch
):
    def count_analysed(refresh_token):
        _, dataset = results_section._load_responses(studies, code, (False, ()), refresh_token)
        return len(dataset.respondents)

    monkeypatch.setattr(results_section, "_MAX_LIVE_RESPONDENTS", 20)
    code = create_open_study()
    insert_simulated_responses(studies, code, 25)
    assert count_analysed(None) == 25
    insert_simulated_responses(studies, code, 3)
    assert (count_analysed(None), count_analysed(1)) == (25, 28)
    studies.withdraw_response(code, respondent="r1")
    assert count_analysed(None) == 27
