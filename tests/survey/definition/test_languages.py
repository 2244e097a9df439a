from nantonac.core.translation import use_language
from nantonac.datasets.sushi.catalogue import translate_item
from nantonac.survey.definition.parsing import load_preset, parse_study, validate_study

GERMAN = {"title": "T", "language": "de", "items": ["Tuna", "Egg"]}
GERMAN["steps"] = [{"id": "order", "kind": "sort"}]


def test_parse_study_language_translates_defaults_and_keeps_user_text():
    study = parse_study(GERMAN | {"texts": {"agree": "Los"}})
    assert (study.steps[0].top, study.get_text("decline")) == ("Am liebsten", "Nein, danke")
    assert study.consent.startswith("Diese Umfrage")
    assert study.get_text("agree") == "Los"
    with use_language("de"):
        assert translate_item(study.catalogue[0]).name == "Tuna"


def test_load_preset_language_translates_wording():
    study = load_preset("kamishima2003", language="ja")
    assert (study.title, study.steps[3].labels[0]) == ("好きな寿司はどれですか？", "食べない")


def test_stored_study_keeps_wording_until_language_changes():
    stored = validate_study(GERMAN | {"items": [{"name": "Tuna"}, {"name": "Egg"}]})
    assert (stored.steps[0].top, stored.get_text("decline")) == ("Like most", "No, thanks")
    assert parse_study(GERMAN, previous=stored).to_dict() == stored.to_dict()
    assert (
        parse_study(GERMAN | {"language": "ja"}, previous=stored).get_text("retry")
        == "もう一度試す"
    )
