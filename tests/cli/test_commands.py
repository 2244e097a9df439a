import io
import json
import socket

import pandas as pd
import pytest

from tests.factories import make_sushi_files, make_zip, serve_bytes

DESSERTS = "respondent,item,rank\n" + "".join(
    f'p{n},"Pie, apple",1\np{n},Mochi,{2 + n % 2}\np{n},=Flan,{3 - n % 2}\np{n},Tart,4\n'
    for n in range(8)
)


@pytest.fixture
def desserts_path(tmp_path):
    (tmp_path / "desserts.csv").write_text(DESSERTS)
    return tmp_path / "desserts.csv"


def parse_csv_output(captured):
    return pd.read_csv(io.StringIO(captured.out))


def test_recommend_csv_format_prints_notes_on_stderr(run_cli):
    order = "salmon, TUNA~ebi,7"
    captured = run_cli("recommend", "--order", order, "--method=rcr", "--top=3", "--format=csv")
    assert captured.out.startswith("method,position,item,name,score,support,source\n")
    assert parse_csv_output(captured)["source"].tolist() == ["simulated"] * 3
    assert "simulated" in captured.err


def test_recommend_quoted_name_and_formula_remain_text(run_cli, desserts_path):
    order = '"pie, apple",tart'
    arguments = ["recommend", "--data", desserts_path, "--order", order, "--method", "popular"]
    assert set(parse_csv_output(run_cli(*arguments, "--format", "csv"))["name"]) == {
        "Mochi",
        "'=Flan",
    }
    assert {row["name"] for row in json.loads(run_cli(*arguments, "--format", "json").out)} == {
        "Mochi",
        "=Flan",
    }


def test_recommend_all_items_answered_prints_consensus(run_cli, desserts_path):
    captured = run_cli(
        "recommend", "--data", desserts_path, "--order", 'Tart,Mochi,=Flan,"Pie, apple"'
    )
    assert "nothing left" in captured.err
    assert captured.out.splitlines()[1].split() == ["Tart", "Tart", "1", "4", "3"]


def test_evaluate_simulated_panel_prints_warning(run_cli):
    command = "evaluate --users 60,40 --items 10,5 --method rcr --against popular --format csv"
    captured = run_cli(*command.split(), "--workers=1")
    assert captured.out.startswith("method,items,users,metric,mean,sd,n,low,high,source,")
    assert len(parse_csv_output(captured).dropna()) == 16
    assert "no evidence" in captured.err
    assert "nantonac data fetch sushi" in captured.err


def test_evaluate_split_files_prints_grid_rows_per_user(run_cli, tmp_path):
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    train.write_text("user,item,rating\na,x,5\na,y,4\nb,x,3\nc,y,1\nc,z,2\n")
    test.write_text("user,item,rating\na,z,3\nb,y,3\nc,x,1\n")
    options = "--method most-rated --metric recall@1 --min-rating 3 --per-user --format csv"
    grid = "ease.lambda=1,2,ease.max_items=3"
    captured = run_cli(
        "evaluate", "--train", train, "--data", test, "--set", grid, *options.split()
    )
    assert parse_csv_output(captured)[["method", "respondent", "value"]].to_numpy().tolist() == [
        [method, respondent, 1]
        for method in ("most-rated", "ease[lambda=1]", "ease[lambda=2]")
        for respondent in "ab"
    ]


def test_data_commands_stored_dataset_round_trips(run_cli, desserts_path, tmp_path):
    assert "8 people ordered 4 items" in run_cli("data", "add", desserts_path).err
    assert parse_csv_output(run_cli("data", "list", "--format", "csv"))["name"][0] == "desserts"
    summary = parse_csv_output(run_cli("data", "show", "desserts", "--format", "csv")).iloc[0]
    assert summary[["respondents", "items", "sparsity", "overlap"]].tolist() == [8, 4, 0, 4]
    converted = run_cli("data", "convert", "desserts").out
    assert converted.startswith("respondent,question,item,name,rank,rating\n")
    run_cli("data", "convert", "desserts", "--out", tmp_path / "out.xlsx")
    assert run_cli("data", "convert", tmp_path / "out.xlsx").out == converted
    assert (
        "exists"
        in run_cli("data", "convert", "desserts", "--out", desserts_path, expected_status=2).err
    )
    run_cli("data", "remove", "desserts")
    run_cli("data", "show", "desserts", expected_status=2)


def test_fetch_without_confirmation_downloads_nothing(run_cli, panel):
    with serve_bytes(make_zip(make_sushi_files(panel, 30))) as url:
        declined_error = run_cli("data", "fetch", "sushi", "--url", url, expected_status=2).err
        accepted_error = run_cli(
            "data", "fetch", "sushi", "--url", url, stdin="y\n", expected_status=2
        ).err
    assert "permission" in declined_error
    assert "Nothing was downloaded" in declined_error
    assert "not the published" in accepted_error


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("recommend --order tuna,pizza", "no item 'pizza'"),
        ("recommend --ratings tuna", "tuna=5"),
        ("recommend --ratings tuna=5,2=1", "twice"),
        ("recommend --order 1,2 --method nope", "no method 'nope'"),
        ("recommend --order 1,2 --set cls.k=0", "an integer in [1, 50]"),
        ("recommend --data sushi --order 1,2", "nantonac data fetch sushi"),
        ("evaluate --items 11", "--items must be an integer in [2, 10]"),
        ("evaluate --users many", "whole numbers"),
        ("evaluate --train simulated --protocol held-out", "same answers"),
        ("data add nowhere.zip", "neither a file"),
        ("data fetch pizza", "no download"),
        ("serve --data nowhere", "neither a file"),
    ],
)
def test_main_invalid_input_exits_with_one_message(run_cli, arguments, expected):
    captured = run_cli(*arguments.split(), expected_status=2)
    assert expected in captured.err
    assert (captured.out, len(captured.err.splitlines())) == ("", 1)


def test_serve_port_in_use_names_port_option(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert (
            "--port" in run_cli("serve", "--port", listener.getsockname()[1], expected_status=2).err
        )


@pytest.mark.parametrize(
    "command",
    ["data show", "recommend --method popular --data", "evaluate --method popular --data"],
)
def test_main_question_option_updates_role_note(run_cli, tmp_path, command):
    rows = DESSERTS.splitlines()[1:]
    text = "".join(f"{row},a,reference\n{row},b,preference\n" for row in rows)
    (tmp_path / "roles.csv").write_text(f"respondent,item,rank,question,role\n{text}")
    captured = run_cli(
        *command.split(), tmp_path / "roles.csv", "--question", "a", "--reference", "b"
    )
    assert "Methods learn from 'a' and are scored against 'b'." in captured.err
