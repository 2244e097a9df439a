import pytest

from nantonac.survey.definition.panel import Exit, Panel

SONA_URL = "https://u.sona-systems.test/webstudy_credit.aspx?experiment_id=1&credit_token=t0k"
SONA = {"preset": "sona", "completion_url": f"{SONA_URL}&survey_code=XXXX"}
PROLIFIC_URL = "https://app.prolific.com/submissions"


@pytest.mark.parametrize(
    ("panel", "expected"),
    [
        (SONA, "&id=%SURVEY_CODE%"),
        (
            {"id_parameter": "sid", "completion_url": f"{SONA_URL}&survey_code={{id}}"},
            "&sid=%SURVEY_CODE%",
        ),
        ({"preset": "code"}, ""),
        ({"other_parameters": []}, "&PROLIFIC_PID={{%PROLIFIC_PID%}}"),
    ],
)
def test_format_link_parameters_uses_placeholders_of_panel(panel, expected):
    assert Panel.model_validate(panel).format_link_parameters() == expected


@pytest.mark.parametrize(
    ("panel", "reason", "expected"),
    [
        (SONA, "done", Exit("", f"{SONA_URL}&survey_code=7%2B1")),
        (SONA, "withdrawn", Exit("", "https://u.sona-systems.test/", "exit_sona")),
        ({"completion_code": "OK"}, "full", Exit("", PROLIFIC_URL, "exit_prolific")),
        (
            {"completion_code": "OK", "exits": {"declined": {"code": "NO"}}},
            "declined",
            Exit("NO", f"{PROLIFIC_URL}/complete?cc=NO"),
        ),
        ({"preset": "code", "completion_code": "OK"}, "done", Exit("OK", "")),
        ({"preset": "code", "completion_code": "OK"}, "closed", Exit("", "", "exit_panel")),
    ],
)
def test_resolve_exit_gives_credit_only_when_done(panel, reason, expected):
    assert Panel.model_validate(panel).resolve_exit(reason, "7+1") == expected


def test_panel_exit_with_script_url_is_invalid():
    with pytest.raises(ValueError, match="https://"):
        Panel.model_validate({"exits": {"full": {"url": "javascript:alert(1)"}}})
