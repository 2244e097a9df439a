"""`nantonac study …`: set up a survey, run it, and get its answers."""

import codecs
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from nantonac.cli import options
from nantonac.cli.options import OutputFormat
from nantonac.cli.output import print_notes, print_table
from nantonac.cli.progress import report_progress
from nantonac.core.errors import NantonacError
lazy from nantonac.analysis.power import PlanSettings
lazy from nantonac.survey.backup import operations
lazy from nantonac.survey.backup.merge import MergedStudy
lazy from nantonac.survey.definition import parsing
lazy from nantonac.survey.definition.texts import TEXTS
lazy from nantonac.survey.export import formats
lazy from nantonac.survey.planning import plan_study
lazy from nantonac.survey.service import REMAINING_COPIES_NOTE, StudyService
lazy from nantonac.survey.storage.location import require_persistent_storage

app = typer.Typer(description="Set up a survey, run it, and get its answers.", no_args_is_help=True)

CodeArgument = Annotated[str, Argument(description="A code from `study list`.")]
FinishedOption = Annotated[bool, Option("--finished", description="Exclude unfinished responses.")]
WithoutOption = Annotated[
    list[str] | None,
    Option(
        metavar="FLAGS", description="Exclude too-fast, too-slow, untouched or all-equal responses."
    ),
]
AddressOption = Annotated[str, Option(description="The app's base URL, as respondents reach it.")]
ResultTableName = Literal[
    "counts",
    "drop-out",
    "times",
    "consensus",
    "ratings",
    "choices",
    "comments",
    "contradictions",
    "start-order",
]
ExportFormatName = Literal[
    "long", "wide", "xlsx", "respondents", "codebook", "preflib", "sushi", "all"
]

DEFAULT_BASE_URL = "http://localhost:8501"
_FORMAT_BY_SUFFIX: frozendict[str, ExportFormatName] = frozendict({".xlsx": "xlsx", ".zip": "all"})


@app.command("create")
def create_study(
    file: Annotated[Path | None, Argument(description="A study file, in TOML or JSON.")] = None,
    preset: Annotated[str | None, Option(description="one-minute or kamishima2003.")] = None,
    items: Annotated[
        Path | None, Option(description="Sort and rate these items: a .txt, .csv or .xlsx file.")
    ] = None,
    title: Annotated[str | None, Option(description="Override the title.")] = None,
    language: Annotated[
        str | None, Option(description="Of --preset or --items, such as ja.")
    ] = None,
    quota: Annotated[
        int | None, Option(description="The maximum number of finished responses.")
    ] = None,
    code: Annotated[
        str | None, Option(description="The code in its link. Default: random.")
    ] = None,
    open_now: Annotated[bool, Option("--open", description="Open the study immediately.")] = False,
) -> None:
    """Create a study from a file, a preset or a list of items, and print its code."""
    if open_now:  # Checked first, so that a failure leaves no draft.
        require_persistent_storage()
    if file and language:
        raise NantonacError("A study file sets its own `language`. Omit --language.")
    if file and not (preset or items):
        study = parsing.read_study(file)
    elif preset and not (file or items):
        study = parsing.load_preset(preset, language=language or "en")
    elif items and not (file or preset):
        study = parsing.build_quick_study(
            items.stem, items.name, items.parent, language=language or "en"
        )
    else:
        raise NantonacError("Give one of a study file, --preset NAME or --items FILE.")
    changes = {
        key: value for key, value in (("title", title), ("quota", quota)) if value is not None
    }
    with StudyService() as studies:
        code = studies.store.create_study(study.model_copy(update=changes), code)
        print(code)
        if open_now:
            studies.open_study(code)
            link = studies.build_study_link(code, DEFAULT_BASE_URL)
            print_notes([f"Open. While `nantonac serve` runs, its link is {link}"])
        else:
            print_notes([f"Created as a draft. Open it with `nantonac study open {code}`."])


@app.command("template")
def print_template(
    preset: Annotated[str, Argument(description="A preset.")] = "one-minute",
) -> None:
    """Print a preset's study file, as a template for a new study."""
    print(parsing.read_preset_text(preset), end="")


@app.command("plan")
def print_plan(
    file: Annotated[Path, Argument(description="A study file, in TOML or JSON.")],
    respondents: Annotated[
        str | None, Option(description="The numbers to simulate. Default: 50,100,200,400.")
    ] = None,
    top: Annotated[
        int | None, Option(description="The top items to find. Default: 5, or half of the items.")
    ] = None,
    design: Annotated[
        Literal["balanced", "random", "adaptive"] | None,
        Option(description="Simulate this design in place of the file's."),
    ] = None,
    spread: Annotated[
        float | None, Option(description="The SD of the items' utilities. Default: 0.8.")
    ] = None,
    heterogeneity: Annotated[
        float | None, Option(description="The SD of a respondent's deviations. Default: 1.")
    ] = None,
    runs: Annotated[
        int | None, Option(description="Simulated studies. Default: 20 to 200, by their size.")
    ] = None,
    seed: options.SeedOption = 0,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Simulate a study's interval widths and its chance of finding the top items, by size."""
    sizes = options.parse_integers(respondents, "--respondents")
    values: dict[str, Any] = {"respondents": sizes and tuple(sizes), "top": top, "runs": runs}
    values |= {"spread": spread, "heterogeneity": heterogeneity, "seed": seed}
    settings = PlanSettings(**{name: value for name, value in values.items() if value is not None})
    with report_progress("Simulating") as progress:
        table = plan_study(parsing.read_study(file), settings, progress, design)
    print_table(table, output_format)


@app.command("texts")
def print_texts() -> None:
    """Print every text that respondents see, as a [texts] table to translate."""
    print("[texts]")
    for name, text in TEXTS.items():
        print(f"{name} = {json.dumps(text, ensure_ascii=False)}")


@app.command("list")
def list_studies(output_format: options.FormatOption = OutputFormat.table) -> None:
    """List the studies, with their counts of started and finished responses."""
    with StudyService() as studies:
        table = studies.list_studies()
    if table.empty:
        print_notes(["No studies yet. Try `nantonac study create --preset one-minute`."])
    print_table(table, output_format)


@app.command("show")
def show_study(code: CodeArgument) -> None:
    """Print a study's definition as JSON, which `create` and `edit` accept."""
    with StudyService() as studies:
        print(formats.serialize_definition(studies.get_study(code).study), end="")


@app.command("edit")
def edit_study(
    code: CodeArgument, file: Annotated[Path, Argument(description="The changed study file.")]
) -> None:
    """Replace a study's definition. Changes that alter the meaning of stored answers fail."""
    with StudyService() as studies:
        study = parsing.read_study(file, previous=studies.get_study(code).study)
        studies.store.update_study(code, study)
    print_notes([f"Changed {code}."])


@app.command("open")
def open_study(code: CodeArgument, address: AddressOption = DEFAULT_BASE_URL) -> None:
    """Start accepting responses, and print the study's link."""
    with StudyService() as studies:
        studies.open_study(code)
        print(studies.build_study_link(code, address))
    print_notes(["Open. The link works while `nantonac serve` runs."])


@app.command("close")
def close_study(code: CodeArgument) -> None:
    """Stop accepting responses. Respondents can still withdraw."""
    with StudyService() as studies:
        studies.close_study(code)
    print_notes([f"Closed {code}."])


@app.command("publish")
def publish_study(
    code: CodeArgument,
    undo: Annotated[bool, Option("--undo", description="Make it private again.")] = False,
) -> None:
    """Let the app's visitors use a study as a source, once five respondents have answered."""
    with StudyService() as studies:
        studies.require_store(code).set_published(code, not undo)
    print_notes([f"{code} is {'private' if undo else 'published'}."])


@app.command("results")
def print_results(
    code: CodeArgument,
    table: Annotated[ResultTableName, Argument(description="The table to print.")] = "counts",
    finished: FinishedOption = False,
    without: WithoutOption = None,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Print one table of results."""
    with StudyService() as studies, report_progress("Reading"):
        responses = studies.load_responses(code, finished, options.split_csv_rows(without))
        result_table = studies.compute_result_table(responses, table)
    print_table(result_table, output_format)


@app.command("export")
def export_responses(
    code: CodeArgument,
    output_path: Annotated[
        Path | None, Option("--out", description="Write this new file instead of printing.")
    ] = None,
    export_format: Annotated[
        ExportFormatName | None,
        Option("--format", description="Default: long, or by --out: xlsx for .xlsx, all for .zip."),
    ] = None,
    finished: FinishedOption = False,
    without: WithoutOption = None,
    panel_ids: Annotated[
        bool, Option("--panel-ids", description="Include the panel's ids.")
    ] = False,
) -> None:
    """Export the responses, or the codebook."""
    output_suffix = output_path.suffix.lower() if output_path else ""
    export_format = export_format or _FORMAT_BY_SUFFIX.get(output_suffix, "long")
    with StudyService() as studies, report_progress("Reading"):
        responses = studies.load_responses(code, finished, options.split_csv_rows(without))
        file = formats.export_responses(responses, export_format, panel_ids)
    suffix = Path(file.filename).suffix
    if output_path is None and suffix == ".csv":
        # On a terminal, the rows themselves show the progress.
        with nullcontext() if sys.stdout.isatty() else report_progress("Exporting"):
            for text in codecs.iterdecode(file.chunks, "utf-8-sig"):
                sys.stdout.write(text)
    elif output_path is None or output_suffix != suffix:
        raise NantonacError(f"This export is a {suffix} file. Add --out {file.filename}.")
    else:
        with report_progress("Exporting"):
            file.write(output_path)
        print_notes([f"Wrote {output_path}. Responses: {len(responses.respondents):,}."])


@app.command("withdraw")
def withdraw_response(
    code: CodeArgument,
    receipt: Annotated[str | None, Option(description="The respondent's receipt code.")] = None,
    panel_id: Annotated[str | None, Option(description="The panel's participant id.")] = None,
    respondent: Annotated[
        str | None, Option(description="An id from an export, such as r12.")
    ] = None,
) -> None:
    """Delete one respondent's answers permanently."""
    with StudyService() as studies, report_progress("Deleting"):
        studies.withdraw_response(code, receipt=receipt, panel_id=panel_id, respondent=respondent)
        _purge_and_report_deletion(studies)


@app.command("delete")
def delete_study(
    code: CodeArgument,
    confirmed: Annotated[bool, Option("--yes", description="Confirm the deletion.")] = False,
) -> None:
    """Delete a study and all its answers permanently."""
    with StudyService() as studies, report_progress("Deleting"):
        title = studies.get_study(code).study.title
        if not confirmed:
            raise NantonacError(f"This would delete {title!r} and all its answers. Add --yes.")
        studies.store.delete_study(code)
        _purge_and_report_deletion(studies)


@app.command("backup")
def create_backup(
    file: Annotated[Path, Argument(description="A new file, such as studies.backup.")],
) -> None:
    """Copy every study and answer to one file. It is safe while studies are open."""
    with report_progress("Copying"):
        operations.create_backup(file)
    print_notes([f"Wrote {file}. `nantonac study restore` reads it."])


@app.command("restore")
def restore_backup(
    file: Annotated[Path, Argument(description="A file from `study backup`.")],
) -> None:
    """Merge a backup into the database. Newer answers and withdrawals are kept."""
    with StudyService() as studies, report_progress("Restoring"):
        report = operations.restore_backup(studies, file)
        if report.damaged_path:
            print_notes(
                [
                    f"The database was damaged, and is kept as {report.damaged_path}. It may hold "
                    "newer answers. Withdrawals do not reach it, so delete it when you are done."
                ]
            )
        if not report.has_withdrawal_history:
            print_notes(
                ["Its withdrawals were unreadable: repeat any that were made after the backup."]
            )
        for merged in report.studies:
            print_notes(_describe_merge(merged))
        if not report.studies:
            print_notes([f"{file} holds only deleted studies. Their withdrawals were recorded."])


def _describe_merge(merged: MergedStudy) -> list[str]:
    plan = merged.plan
    lines = [
        f"{'Restored' if merged.is_new else 'Merged'} {merged.code}. Responses: "
        f"{len(plan.added):,} added, {len(plan.extended):,} extended, {plan.kept_count:,} kept, "
        f"{plan.left_withdrawn_count:,} left withdrawn."
    ]
    if plan.withdrawn:
        lines.append(
            f"  Deleted, because the backup records a withdrawal: {len(plan.withdrawn):,}."
        )
    if plan.duplicate_count:
        lines.append(
            f"  Panel ids with a different response in each copy: {plan.duplicate_count:,}. "
            "Each keeps the one with more steps done, or the database's on a tie."
        )
    if merged.excess_count:
        lines.append(f"  Finished responses above the quota, all kept: {merged.excess_count:,}.")
    return lines + [
        f"  The backup's r{old_number} is now r{new_number}: both copies had issued that id."
        for old_number, new_number in plan.added.items()
        if old_number != new_number
    ]


def _purge_and_report_deletion(studies: StudyService) -> None:
    print_notes([f"Deleted. {REMAINING_COPIES_NOTE}"])
    if not studies.store.database.purge_deleted():
        print_notes(
            ["The database was busy. The next `study` command wipes the last traces from its disk."]
        )
