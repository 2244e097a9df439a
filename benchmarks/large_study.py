"""Benchmark a study of 5,000 and of 50,000 simulated responses through Python, CLI and pages.

On PostgreSQL it uses temporary schemas.
"""

import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.baseline import run_in_checkout
from benchmarks.figures import Figure, time_job
from benchmarks.study_filling import (
    insert_response_rows,
    insert_simulated_responses,
    use_empty_store,
)
from benchmarks.study_pages import measure_downloads, measure_pages
from nantonac.survey.backup import operations
from nantonac.survey.definition.parsing import build_quick_study, load_preset
from nantonac.survey.export import formats
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.responses import Responses
from nantonac.survey.results import TABLE_BUILDERS
from nantonac.survey.service import StudyService
from nantonac.survey.storage.engines import create_engine
from nantonac.survey.storage.location import get_database_location
from nantonac.survey.suggestions import compute_suggestions
from nantonac.survey.tokens import generate_token

SIZES = (5_000, 50_000)
CODE, PRESET = "large", "kamishima2003"
MAX_GROWTH = 15  # For ten times the responses. Larger arrays cause more CPU cache misses.
SUFFIXES = {"long": "csv", "xlsx": "xlsx", "all": "zip"}  # Of the CLI's exports and the downloads.
# Maximum values, keyed by the suffix of a figure's name.
TARGETS = {
    "again, ms": 150,
    "after a new response, ms": 750,
    "longest wait, ms": 500,
    "extra MB": 200,
}
BASELINE_CREATE_SCRIPT = f"""from nantonac.api import studies
studies.open_study(studies.create(studies.preset("{PRESET}"), "{CODE}", simulated=True))"""

type Figures = dict[str, float]


def time_ms(job: Callable[[], object]) -> float:
    return 1000 * time_job(job)


def time_cache_states(
    studies: StudyService, name: str, job: Callable[[], object], code: str = CODE
) -> Figures:
    """Time `job` with a cold cache, with a warm cache, and after one new response."""
    studies.invalidate_caches()
    figures = {f"{name}, ms": time_ms(job), f"{name} again, ms": time_ms(job)}
    insert_simulated_responses(studies, code, 1)
    return figures | {f"{name} after a new response, ms": time_ms(job)}


def compute_result_tables(studies: StudyService) -> None:
    responses = studies.load_responses(CODE)
    for table in TABLE_BUILDERS:
        studies.compute_result_table(responses, table)


def consume_export(responses: Responses, format_name: str) -> None:
    deque(formats.export_responses(responses, format_name).chunks, maxlen=0)


def measure_python_api(studies: StudyService) -> Figures:
    figures = time_cache_states(studies, "Python: the list of studies", studies.list_studies)
    figures |= time_cache_states(
        studies, "Python: every table of results", partial(compute_result_tables, studies)
    )
    figures |= time_cache_states(
        studies,
        "Python: the study as a source",
        lambda: studies.load_study_dataset(f"study:{CODE}"),
    )
    for format_name in formats.FORMATS:
        export = partial(consume_export, studies.load_responses(CODE), format_name)
        figures[f"Python: export {format_name}, ms"] = time_ms(export)
    return figures


def measure_command(*arguments: str) -> tuple[float, float]:
    """Return the duration in ms and the peak memory in MB of `nantonac study *arguments`."""
    # Read the child's VmHWM, since its rusage inherits this process's peak.
    script = (
        "import atexit, pathlib, sys; from nantonac.cli import main\n"
        "status = pathlib.Path('/proc/self/status')\n"
        "atexit.register(lambda: print(status.read_text(), file=sys.stderr)); main()"
    )
    start_time = time.perf_counter()
    argv = [sys.executable, "-c", script, "study", *arguments]
    status = subprocess.run(argv, check=True, capture_output=True, text=True).stderr
    peak_mb = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return 1000 * (time.perf_counter() - start_time), peak_mb


def measure_cli(data_directory: Path) -> Figures:
    duration_ms, list_mb = measure_command("list")
    figures = {"CLI: list, ms": duration_ms}
    commands = {f"export {name}": build_export_arguments(name, data_directory) for name in SUFFIXES}
    commands["results"] = "results", CODE, "consensus"
    for name, arguments in commands.items():
        duration_ms, peak_mb = measure_command(*arguments)
        figures[f"CLI: {name}, ms"] = duration_ms
        unit = "extra MB" if "export" in name else "MB more than list"
        figures[f"CLI: {name}, {unit}"] = peak_mb - list_mb
    return figures


def build_export_arguments(format_name: str, directory: Path) -> tuple[str, ...]:
    return "export", CODE, "--out", str(directory / f"{format_name}.{SUFFIXES[format_name]}")


def measure_suggestions(studies: StudyService, size: int) -> Figures:
    """Use custom items, since sushi suggestions are trained on the app's data, not the study's."""
    study = build_quick_study("Teas", [f"Tea {number}" for number in range(100)])
    code = studies.store.create_study(
        study.model_copy(update={"recommendations": True}), simulated=True
    )
    studies.open_study(code)
    insert_simulated_responses(studies, code, size)
    session = RespondentSession(studies.store, code, generate_token(), simulated=True)
    screen = session.start()
    ids = [item.id for item in screen.items]
    session.submit(session.submit(screen.key, ids).key, dict.fromkeys(ids, 3))
    figures = time_cache_states(
        studies,
        "Python: a respondent's suggestions",
        partial(compute_suggestions, studies, session),
        code,
    )
    suggestions = compute_suggestions(studies, session)
    assert suggestions
    assert suggestions.recommendations
    return figures


def measure_study(size: int, postgres: str | None) -> Figures:
    with StudyService() as studies, use_empty_store(studies, postgres) as data_directory:
        studies.open_study(studies.store.create_study(load_preset(PRESET), CODE, simulated=True))
        insert_simulated_responses(studies, CODE, size)
        figures = measure_python_api(studies) | measure_cli(data_directory)
        backup = data_directory / "studies.backup"
        figures["Python: backup, ms"] = time_ms(partial(operations.create_backup, backup))
        figures |= measure_downloads(studies, CODE, data_directory, SUFFIXES)
        figures |= measure_pages(studies, CODE, data_directory)
        withdrawal = partial(studies.withdraw_response, CODE, respondent="r7")
        figures["Python: a withdrawal, ms"] = time_ms(withdrawal)
        with use_empty_store(studies, postgres):
            figures["Python: restore, ms"] = time_ms(
                partial(operations.restore_backup, studies, backup)
            )
        return figures | measure_suggestions(studies, size)


def compare_exports(figures: Figures, baseline: Path, postgres: str | None) -> Iterator[Figure]:
    """Run the same commands in `baseline`, on the same responses in a store of its own schema."""
    with StudyService() as studies, use_empty_store(studies, postgres) as home:
        run_in_checkout(baseline, "-c", BASELINE_CREATE_SCRIPT, home=home)
        engine = create_engine(get_database_location())  # A store would migrate the schema.
        with engine.begin() as connection:
            if not postgres:
                connection.exec_driver_sql("BEGIN")
            insert_response_rows(connection, load_preset(PRESET), CODE, 0, SIZES[1])
        engine.dispose()
        for name in ("long", "xlsx"):
            arguments = "-m", "nantonac", "study", *build_export_arguments(name, home)
            duration_ms = time_ms(partial(run_in_checkout, baseline, *arguments, home=home))
            yield Figure(f"CLI: export {name}, ms in the baseline", duration_ms)
            speedup = duration_ms / figures[f"CLI: export {name}, ms"]
            yield Figure(f"CLI: export {name}, speedup", speedup, minimum=2)


def measure_postgres(postgres: str, baseline: Path | None) -> list[Figure]:
    return measure(baseline, postgres)


def measure(baseline: Path | None = None, postgres: str | None = None) -> list[Figure]:
    """Return each figure at the larger size, and the growth of untargeted figures above 100."""
    small_figures, large_figures = (measure_study(size, postgres) for size in SIZES)
    figures = []
    for name, value in large_figures.items():
        target = next((TARGETS[suffix] for suffix in TARGETS if name.endswith(suffix)), None)
        figures.append(Figure(f"{SIZES[1]:,} responses. {name}", value, target))
        if target is None and value > 100:
            growth = value / small_figures[name]
            figures.append(Figure(f"    times that of {SIZES[0]:,}: {name}", growth, MAX_GROWTH))
    return [*figures, *(compare_exports(large_figures, baseline, postgres) if baseline else ())]
