"""A recruitment panel: its URL parameters, and the way back to it from each end of a survey."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field, model_validator

from nantonac.core.text import validate_web_url
from nantonac.survey.definition.components import DefinitionModel, Id, Text

type PanelPreset = Literal["prolific", "sona", "code", "custom"]
type ExitReason = Literal["declined", "full", "closed", "withdrawn"]
Url = Annotated[Text, AfterValidator(lambda url: url and validate_web_url(url))]

_PRESET_DEFAULTS: frozendict[str, dict[str, Any]] = frozendict(
    sona={"id_parameter": "id", "other_parameters": []},
    code={"id_parameter": "id", "other_parameters": [], "required": False},
)
_PROLIFIC_URL = "https://app.prolific.com/submissions"


@dataclass(frozen=True)
class Exit:
    """What a respondent is shown to return to the panel."""

    code: str
    link: str
    instruction_id: str = ""  # The id of a text, if the study has no code or URL for this exit.


class PanelExit(DefinitionModel):
    code: Text = ""
    url: Url = ""  # "{id}" is replaced by the participant id.


class Panel(DefinitionModel):
    preset: PanelPreset
    id_parameter: Id = "PROLIFIC_PID"
    other_parameters: tuple[Id, ...] = Field(("STUDY_ID", "SESSION_ID"), max_length=10)
    required: bool = True
    completion_code: Text = ""
    completion_url: Url = ""
    exits: dict[ExitReason, PanelExit] = Field({})

    def format_link_parameters(self) -> str:
        """Return the query parameters of the study's link, with placeholders that a panel fills."""
        match self.preset:
            case "sona":
                return f"&{self.id_parameter}=%SURVEY_CODE%"
            case "code" if not self.required:
                return ""
        names = (self.id_parameter, *(self.other_parameters if self.preset == "prolific" else ()))
        return "".join(f"&{name}={{{{%{name}%}}}}" for name in names)

    def resolve_exit(self, reason: ExitReason | Literal["done"], panel_id: str | None) -> Exit:
        if reason == "done":
            code, url = self.completion_code, self.completion_url
        else:
            configured = self.exits.get(reason, PanelExit())
            code, url = configured.code, configured.url
        if self.preset == "sona":  # SONA shows its URL with a placeholder of its own.
            url = re.sub(r"(?<=[?&]survey_code=)[^&]*", "{id}", url)
        if self.preset == "prolific" and code and not url:
            url = f"{_PROLIFIC_URL}/complete?cc={quote(code, safe='')}"
        if code or url or reason == "done":
            return Exit(code, url.replace("{id}", quote(panel_id or "", safe="")))
        match self.preset:
            case "prolific":
                return Exit("", _PROLIFIC_URL, "exit_prolific")
            case "sona" if self.completion_url:  # Only its host: the full URL would grant credit.
                site = urlsplit(self.completion_url)._replace(path="/", query="", fragment="")
                return Exit("", site.geturl(), "exit_sona")
        return Exit("", "", "exit_panel")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, raw_panel: Any) -> Any:
        return apply_preset(raw_panel) if isinstance(raw_panel, dict) else raw_panel


def apply_preset(raw_panel: dict[str, Any]) -> dict[str, Any]:
    """Add the defaults of the panel's preset or, if it names none, infer the preset."""
    if "preset" in raw_panel:
        return _PRESET_DEFAULTS.get(str(raw_panel["preset"]), {}) | raw_panel
    if raw_panel.get("id_parameter", "PROLIFIC_PID") == "PROLIFIC_PID":
        return raw_panel | {"preset": "prolific"}
    is_sona = "survey_code=" in str(raw_panel.get("completion_url"))
    return raw_panel | {"preset": "sona" if is_sona else "custom"}
