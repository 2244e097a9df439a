"""Identify a respondent's browser by its token, and link it to a response."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from nantonac.survey import tokens
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import SubmissionRejectedError
from nantonac.survey.storage.schema import browsers, responses

type ResponseRow = dict[str, Any]  # A row of `responses`, with one browser's masked receipt.

_PANEL_VALUE_PATTERN = re.compile(r"[\w.@+=:-]{1,128}")  # Rejects an unfilled {{%PROLIFIC_PID%}}.
_SELECT_LINKED_RESPONSES = (
    sa.select(responses, browsers.c.token_hash, browsers.c.masked_receipt)
    .join_from(browsers, responses)
    .where(browsers.c.token_hash.in_(sa.bindparam("hashes", expanding=True)))
)
_INSERT_LINK = browsers.insert()
_DELETE_LINK = browsers.delete().where(browsers.c.token_hash == sa.bindparam("hash"))


class BrowserIdentity:
    def __init__(
        self, code: str, token: str, parameters: Mapping[str, str], simulated: bool = False
    ) -> None:
        self.code, self.simulated, self._token = code.strip().lower(), simulated, token
        self.token_hash = tokens.hash_secret(self.code, token)
        self._parameters = {
            name.casefold(): value.strip()
            for name, value in parameters.items()
            if _PANEL_VALUE_PATTERN.fullmatch(value.strip())
        }

    def get_panel_id(self, study: Study) -> str | None:
        return self._parameters.get(study.panel.id_parameter.casefold()) if study.panel else None

    def get_panel_parameters(self, study: Study) -> dict[str, str]:
        names = study.panel.other_parameters if study.panel else ()
        return {name: value for name in names if (value := self._parameters.get(name.casefold()))}

    def read_response(self, connection: sa.Connection) -> ResponseRow | None:
        return read_linked_responses(connection, [self]).get(self.token_hash)

    def get_receipt(self, response: ResponseRow) -> str:
        mask, receipt_hash = response["masked_receipt"], response["receipt_hash"]
        return tokens.format_receipt(tokens.unmask_receipt(mask, self._token, receipt_hash))

    def link_response(
        self, connection: sa.Connection, study: Study, number: int, receipt: str
    ) -> str:
        """Link this browser, which must have no link yet, and return its masked receipt."""
        # Otherwise all browsers without a cookie would share one response.
        if len(self._token) < tokens.MIN_TOKEN_LENGTH:
            raise SubmissionRejectedError(study.get_text("needs_cookies"))
        mask = tokens.mask_receipt(receipt, self._token, tokens.hash_secret(self.code, receipt))
        link = {"token_hash": self.token_hash, "study": self.code, "number": number}
        connection.execute(_INSERT_LINK, link | {"masked_receipt": mask})
        return mask

    def unlink_response(self, connection: sa.Connection) -> None:
        connection.execute(_DELETE_LINK, {"hash": self.token_hash})


def read_linked_responses(
    connection: sa.Connection, identities: Iterable[BrowserIdentity]
) -> dict[str, ResponseRow]:
    """Return the response of each browser that has one, by token hash."""
    token_hashes = [identity.token_hash for identity in identities]
    result = connection.execute(_SELECT_LINKED_RESPONSES, {"hashes": token_hashes})
    names = tuple(result.keys())
    return {row.token_hash: dict(zip(names, row, strict=True)) for row in result.all()}
