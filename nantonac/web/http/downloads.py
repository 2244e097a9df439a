"""`/study-export`: study downloads, which require the organiser's cookie."""

from collections.abc import Generator, Iterator
from datetime import date
from itertools import chain
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from nantonac.auth.sessions import is_valid_session
from nantonac.core.atomic_files import create_temporary_directory
from nantonac.core.errors import NantonacError
from nantonac.survey.errors import StoreUnavailableError
from nantonac.survey.export import formats
from nantonac.web.context import get_request_context
from nantonac.web.http import sign_in
from nantonac.web.http.requests import NO_STORE_HEADERS, get_base_path
from nantonac.web.http.respondent import SIGN_IN_REQUIRED_MESSAGE
lazy from nantonac.survey.backup.operations import create_backup

PATH = "study-export"
DEFINITION, BACKUP = "definition", "backup"  # Formats beside those of the answers.

_CHUNK_BYTES = 2**20


def build_download_url(
    code: str,
    export_format: str,
    finished_only: bool = False,
    excluded_flags: tuple[str, ...] = (),
    panel_ids: bool = False,
) -> str:
    query = {"code": code, "format": export_format, "without": excluded_flags}
    switches = {"finished": finished_only, "ids": panel_ids}
    query |= {name: "yes" for name, is_enabled in switches.items() if is_enabled}
    return f"{get_base_path()}{PATH}?{urlencode(query, doseq=True)}"


def handle_download(request: Request) -> Response:
    studies = get_request_context(request).studies
    if not is_valid_session(studies, request.cookies.get(sign_in.COOKIE)):
        return PlainTextResponse(SIGN_IN_REQUIRED_MESSAGE, 403, NO_STORE_HEADERS)
    try:
        return _DownloadResponse(_build_export_file(request))
    except NantonacError as error:
        status = 503 if isinstance(error, StoreUnavailableError) else 400
        return PlainTextResponse(str(error), status, NO_STORE_HEADERS)


class _DownloadResponse(StreamingResponse):
    def __init__(self, file: formats.ExportFile) -> None:
        self._chunks = file.chunks
        first_chunk = next(file.chunks)  # Before the status is sent, since it can fail.
        # The name is a stored code and a known format, so it has only a-z, 0-9 and dashes.
        disposition = f'attachment; filename="{file.filename}"'
        headers = NO_STORE_HEADERS | {"Content-Disposition": disposition}
        super().__init__(chain([first_chunk], file.chunks), 200, headers, file.media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # After a disconnect, a backup's temporary file would await garbage collection.
            if isinstance(self._chunks, Generator):
                self._chunks.close()


def _build_export_file(request: Request) -> formats.ExportFile:
    context, query = get_request_context(request), request.query_params
    export_format = query.get("format", "long")
    if export_format == BACKUP:
        filename = f"studies-{date.today()}.backup"
        return formats.ExportFile(filename, _stream_backup(), "application/octet-stream")
    stored = context.studies.get_study(query.get("code", ""))
    if export_format == DEFINITION:
        content = formats.serialize_definition(stored.study).encode()
        return formats.ExportFile(f"{stored.code}.json", iter([content]), "application/json")
    responses = context.studies.load_responses(
        stored.code, query.get("finished") == "yes", query.getlist("without")
    )
    return formats.export_responses(responses, export_format, query.get("ids") == "yes")


def _stream_backup() -> Iterator[bytes]:
    with create_temporary_directory() as directory:
        create_backup(path := directory / "studies.backup")
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
