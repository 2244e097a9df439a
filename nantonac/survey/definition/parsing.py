"""Read a study from TOML, JSON, a preset or a dict, with errors that name the field."""

import difflib
import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from nantonac.analysis.designs import Design
from nantonac.core.errors import NantonacError
from nantonac.core.paths import BUNDLED_DATA_DIRECTORY
from nantonac.core.translation import SOURCE_LANGUAGE, _, use_language
from nantonac.datasets.files import SourceFiles
from nantonac.survey import limits
from nantonac.survey.definition.components import DefinitionModel
from nantonac.survey.definition.custom_items import (
    FileReader,
    assign_pictures,
    embed_picture,
    fold_file_name,
    is_table,
    parse_item_lines,
    parse_item_table,
    validate_pictures_used,
)
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import FieldError, InvalidStudyError

PRESETS = ("one-minute", "kamishima2003")

_WORDING_FIELDS = ("title", "consent", "prompt", "help", "top", "bottom", "skip", "labels")


def parse_study(
    data: Mapping[str, Any],
    files: Mapping[str, bytes] | Path | None = None,
    previous: Study | None = None,
) -> Study:
    """Build a study from `data`, whose `items` is "sushi", a list, lines of text or a file name.

    Tables and pictures are read only from `files`: uploads by name, or a directory.
    `previous` is the definition that the result replaces, if any.
    """
    read_file, items = _create_file_reader(files or {}), data.get("items", [])
    if isinstance(items, str) and items != "sushi":
        is_file = "\n" not in items and is_table(items)
        items = parse_item_table(items, read_file(items)) if is_file else parse_item_lines(items)
    if isinstance(items, list | tuple) and len(items) <= limits.MAX_ITEMS:
        items = [embed_picture(item, read_file) for item in items]
    # A stored study keeps its wording until its language is changed.
    keeps_wording = (
        previous and not previous.translated and previous.language == _get_language(data)
    )
    study = validate_study({"translated": not keeps_wording, **data, "items": items})
    picture_bytes = sum(len(item.picture) for item in study.items)
    limits.FILE_BYTES.validate(picture_bytes, "The study, with its pictures,")
    return _apply_default_designs(study, previous)


def parse_uploaded_items(
    items: str | list[dict[str, Any]], files: Mapping[str, bytes]
) -> list[dict[str, Any]]:
    """Embed every picture in `files`. `items` is a list, or the name of a table in `files`."""
    parsed_items = parse_item_table(items, files[items]) if isinstance(items, str) else items
    parsed_items = assign_pictures(parsed_items, files)
    embedded_items = [embed_picture(item, _create_file_reader(files)) for item in parsed_items]
    validate_pictures_used(parsed_items, files)
    return embedded_items


def _apply_default_designs(study: Study, previous: Study | None = None) -> Study:
    """A set without `design` keeps its `previous` one. A new set is balanced unless weighted."""
    data = study.to_dict()
    for name, item_set in study.sets.items():
        if "design" in item_set.model_fields_set:
            continue
        if previous and name in previous.sets:
            data["sets"][name]["design"] = previous.sets[name].design
        elif len(set(study.get_weights(name))) == 1:
            data["sets"][name]["design"] = "balanced"
    return validate_study(data)


def validate_study(data: dict[str, Any]) -> Study:
    """Build a study from `data` that refers to no file, such as the result of `Study.to_dict`."""
    overrides = {"catalogue_name": "sushi", "items": ()} if data.get("items") == "sushi" else {}
    try:
        with use_language(_get_language(data) if data.get("translated") else SOURCE_LANGUAGE):
            return Study.model_validate(data | {"catalogue_name": "own"} | overrides)
    except ValidationError as error:
        raise InvalidStudyError([*map(_convert_error, error.errors())]) from None


def read_study(path: Path, previous: Study | None = None) -> Study:
    return parse_study(parse_study_file(path.name, _read_local_file(path)), path.parent, previous)


def parse_study_file(name: str, content: bytes) -> dict[str, Any]:
    limits.FILE_BYTES.validate(len(content), name)
    file_format = "JSON" if name.lower().endswith(".json") else "TOML"
    try:
        text = content.decode("utf-8-sig")
        data = json.loads(text) if file_format == "JSON" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise NantonacError(f"{name} is not valid UTF-8 {file_format}: {error}.") from error
    if not isinstance(data, dict):
        raise NantonacError(f"{name} must contain one object with `title`, `items` and `steps`.")
    return data


def read_preset_text(name: str) -> str:
    if name not in PRESETS:
        raise NantonacError(f"There is no preset {name!r}. Choose {' or '.join(PRESETS)}.")
    return (BUNDLED_DATA_DIRECTORY / "presets" / f"{name}.toml").read_text(encoding="utf-8")


def load_preset(name: str, **changes: Any) -> Study:
    with use_language(_get_language(changes)):
        return parse_study(translate_wording(tomllib.loads(read_preset_text(name)), _) | changes)


def translate_wording(data: dict[str, Any], translate: Callable[[str], str]) -> dict[str, Any]:
    """Apply `translate` to each text of a definition's wording, apart from its items."""

    def translate_table(table: dict[str, Any]) -> dict[str, Any]:
        return table | {
            name: translate(value) if isinstance(value, str) else list(map(translate, value))
            for name, value in table.items()
            if name in _WORDING_FIELDS
        }

    return translate_table(data) | {"steps": list(map(translate_table, data["steps"]))}


def _get_language(data: Mapping[str, Any]) -> str:
    return str(data.get("language", SOURCE_LANGUAGE))


def build_quick_study(
    title: str,
    items: Any,
    files: Mapping[str, bytes] | Path | None = None,
    draw: int = 10,
    language: str = SOURCE_LANGUAGE,
    design: Design | None = None,
) -> Study:
    """Build a study in which each respondent sorts, then rates, up to `draw` of `items`."""
    placeholder_step = {"id": "probe", "kind": "text", "prompt": "?"}
    data = {"title": title, "language": language, "items": items, "steps": [placeholder_step]}
    base_study = parse_study(data, files)
    steps = [
        {"id": "order", "kind": "sort", "set": "shown"},
        {"id": "rating", "kind": "rate", "set": "shown"},
    ]
    item_set: dict[str, Any] = {}
    if len(base_study.catalogue) > draw:
        item_set = {"draw": draw} | ({"design": design} if design else {})
    changes = {"sets": {"shown": item_set}, "steps": steps}
    return _apply_default_designs(validate_study(base_study.to_dict() | changes))


def _create_file_reader(files: Mapping[str, bytes] | Path) -> FileReader:
    def read_file(name: str) -> bytes:
        if isinstance(files, Path):
            # An untrusted study file must not expose other files on this machine.
            if "\0" in name or not (files / name).resolve().is_relative_to(files.resolve()):
                raise NantonacError(f"{name!r} is outside the study's directory. Copy it there.")
            return _read_local_file(files / name)
        base_name = PurePosixPath(name.replace("\\", "/")).name
        similar_names = [key for key in files if fold_file_name(key) == fold_file_name(base_name)]
        for key in (name, base_name, *similar_names):
            if key in files:
                return files[key]
        raise NantonacError(f"The study needs the file {name[:100]!r}. Upload it too.")

    return read_file


def _read_local_file(path: Path) -> bytes:
    if path.is_dir() or path.suffix.lower() == ".zip":
        raise NantonacError(f"{path} is a directory or zip archive. Specify a single file.")
    return SourceFiles.from_path(path).read_file(path.name.lower())


def _convert_error(error: ErrorDetails) -> FieldError:
    if isinstance(cause := error.get("ctx", {}).get("error"), FieldError):
        return replace(cause, path=error["loc"] + cause.path)
    if error["type"] == "missing":
        message = "this field is required."
    elif error["type"] == "extra_forbidden":
        name = str(error["loc"][-1])
        field_names = [
            field for model in DefinitionModel.__subclasses__() for field in model.model_fields
        ]
        matches = difflib.get_close_matches(name, field_names, n=1)
        if name in Study.model_fields:
            hint = "In TOML, put it above the first [table]."
        elif matches and name not in field_names:
            hint = f"Did you mean `{matches[0]}`?"
        else:
            hint = "Remove it."
        message = f"unknown field. {hint}"
    elif error["type"] == "value_error":
        message = error["msg"].removeprefix("Value error, ")
    else:
        message = f"{error['msg'][0].lower()}{error['msg'][1:]}.".replace("tuple", "list")
    return FieldError(error["loc"], message, error["input"])
