import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from nantonac import NantonacError, fit
from nantonac.runtime import model_cache
from nantonac.survey.backup import operations
from nantonac.survey.definition.parsing import load_preset
from nantonac.survey.respondent.session import RespondentSession
from nantonac.survey.respondent.state import match_panel_id
from nantonac.survey.storage import engines, migrations, schema
from nantonac.survey.storage.database import Database
from nantonac.survey.storage.location import DATABASE_URL_VARIABLE, get_database_location
from nantonac.survey.storage.store import StudyStore
from nantonac.survey.tokens import generate_token

TEXT_STEPS = [{"id": "note", "kind": "text", "prompt": "?"}]


def read_disk_bytes(data_directory):
    """Read in a subprocess: closing the file in this process would release SQLite's locks."""
    script = "import sys; [sys.stdout.buffer.write(open(p, 'rb').read()) for p in sys.argv[1:]]"
    return subprocess.check_output([sys.executable, "-S", "-c", script, *data_directory.iterdir()])


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # On SQLite. The next test has it.
def test_migrations_result_matches_schema(studies, database):
    with studies.store.database.begin_read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_match_panel_id_query_plan_uses_index(studies, database, create_open_study):
    code = create_open_study()
    row = {
        "study": code,
        "plan": "[]",
        "steps_done": 0,
        "started_at": 0,
        "seen_at": 0,
        "held_until": 0,
    }
    rows = [row | {"number": n, "receipt_hash": str(n), "panel_id": f"A{n}"} for n in range(2000)]
    query = sa.select(sa.func.count()).where(match_panel_id(code, "a7"))
    with studies.store.database.begin_write() as connection:
        connection.execute(schema.responses.insert(), rows)
        connection.exec_driver_sql("ANALYZE responses")
        explain = "EXPLAIN QUERY PLAN" if database == "sqlite" else "EXPLAIN"
        sql = query.compile(connection, compile_kwargs={"literal_binds": True})
        plan = connection.exec_driver_sql(f"{explain} {sql}").all()
        assert "responses_by_lower_panel_id" in str(plan)
        assert connection.scalar(query) == 1


def test_migration_concurrent_processes_both_succeed(database):
    script = (
        "import alembic.command; from nantonac.survey.storage import database, location\n"
        "print(flush=True); input(); database.Database(location.get_database_location())"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda process: process.communicate(b"\n"), processes))
    assert [process.returncode for process in processes] == [0, 0]


def test_migration_in_progress_makes_other_store_wait(postgres_url, monkeypatch):
    monkeypatch.setattr(engines, "LOCK_TIMEOUT_SECONDS", 0.05)
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "VERSION", "2")
        first = StudyStore(postgres_url)
    code = first.create_study(load_preset("kamishima2003"))
    with ThreadPoolExecutor(1) as pool, first.database.begin_exclusive_write() as connection:
        future = pool.submit(StudyStore, postgres_url)
        waiter_query = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        while not (future.done() or connection.exec_driver_sql(waiter_query).scalar()):
            time.sleep(0.01)
        time.sleep(0.2)  # Exceeds LOCK_TIMEOUT_SECONDS.
        migrations.upgrade_schema(connection)
        connection.commit()
    with closing(first.database), closing(future.result().database):
        assert future.result().get_study(code) == first.get_study(code)


def test_database_newer_schema_raises(studies, database):
    with studies.store.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(NantonacError, match=r"version 99.*Upgrade"):
        Database(get_database_location())


@pytest.mark.parametrize("version", range(1, int(schema.VERSION) + 1))
def test_restore_each_schema_version_can_resume(studies, database, version, tmp_path):
    dump = Path(__file__).with_name(f"schema-{version}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as connection:
        connection.executescript(dump)
    report = operations.restore_backup(studies, tmp_path / "old.sqlite")
    assert [merged.code for merged in report.studies] == ["old"]
    dataset = studies.load_responses("old").dataset
    assert dataset.simulated
    assert dataset.to_frame()["name"].tolist()[:3] == ["抹茶", "Apple", "Fig"]
    session = RespondentSession(studies.store, "old", "simulated-token-2", simulated=True)
    screen = session.get_screen()
    assert (screen.step.id, len(screen.receipt)) == ("rating", 19)
    assert session.submit(screen.key, {"1": 1, "2": 2, "3": 3}).status == "done"


def test_sqlite_store_is_durable_private_and_has_no_secrets(
    studies, create_open_study, answer_steps, data_directory
):
    token = generate_token()
    receipt = answer_steps(studies.get_session(create_open_study(), token)).receipt
    with studies.store.database.begin_read() as connection:
        names = ("journal_mode", "synchronous")
        assert [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in names] == [
            "wal",
            2,
        ]
    assert {
        path.stat().st_mode & 0o077 for path in (data_directory, *data_directory.iterdir())
    } == {0}
    for secret in (token, receipt, receipt.replace("-", "")):
        assert secret.encode() not in read_disk_bytes(data_directory)


def test_withdrawal_erases_answer_from_disk(
    studies, create_open_study, create_session, data_directory
):
    code = create_open_study(steps=TEXT_STEPS, panel={})
    for index in range(60):
        session = create_session(code, PROLIFIC_PID=f"person-{index}-id")
        session.submit(session.start().key, f"secret-{index}-text " * (1 + index * 5))
    assert b"secret-17-text" in read_disk_bytes(data_directory)
    studies.withdraw_response(code, panel_id="person-17-id")
    content = read_disk_bytes(data_directory)
    assert b"secret-17-text" not in content
    assert b"person-17-id" not in content
    assert b"secret-18-text" in content


def test_purge_blocked_by_reader_completes_on_reopen(
    studies, create_open_study, create_session, data_directory
):
    session = create_session(create_open_study(steps=TEXT_STEPS))
    session.submit(session.start().key, "a-secret-text")
    with studies.store.database.begin_read() as reader:
        reader.execute(schema.answers.select()).all()
        assert session.withdraw().status == "withdrawn"
    assert b"a-secret-text" in read_disk_bytes(data_directory)
    with closing(Database(get_database_location())):
        assert b"a-secret-text" not in read_disk_bytes(data_directory)


def test_purge_with_open_snapshot_remains_pending(
    studies, database, create_open_study, create_session
):
    session, store = create_session(create_open_study(steps=TEXT_STEPS)), studies.store
    session.submit(session.start().key, "a-secret-text")
    with store.database.begin_read() as reader:
        reader.execute(schema.answers.select()).all()
        session.withdraw()
        with store.database.begin_read() as connection:
            assert connection.execute(schema.wipes_due.select()).all()
    assert any(store.database.purge_deleted() or time.sleep(0.1) for _ in range(600))


def test_withdrawal_by_other_store_invalidates_caches(
    studies, database, create_open_study, create_session, answer_steps
):
    code = create_open_study()
    for _ in range(2):
        answer_steps(create_session(code))
    model_cache.invalidate_models()
    fit(f"study:{code}", "popular")
    assert len(model_cache.MODEL_CACHE)
    other_store = StudyStore(get_database_location())
    other_store.withdraw_response(code, schema.responses.c.number == 1)
    other_store.database.close()
    create_session(code).get_screen()
    assert not len(model_cache.MODEL_CACHE)
    assert studies.load_responses(code).dataset.respondents == ("r2",)


def test_backup_during_submissions_restores_consistently(
    studies, database, create_open_study, create_session, answer_steps, tmp_path, monkeypatch
):
    code, token, path = create_open_study(), generate_token(), tmp_path / "studies.backup"
    before = answer_steps(studies.get_session(code, token), steps=1)
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(answer_steps, create_session(code)) for _ in range(20)]
        operations.create_backup(path)
    assert {future.result().status for future in futures} == {"done"}
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(NantonacError, match="exists"):
        operations.create_backup(path)
    monkeypatch.delenv(DATABASE_URL_VARIABLE, raising=False)
    monkeypatch.setenv("NANTONAC_HOME", str(tmp_path / "new"))
    operations.restore_backup(studies, path)
    responses = studies.load_responses(code)
    assert responses.respondents["steps_done"].sum() == sum(
        len(answers.respondent_index) for answers in responses.step_answers.values()
    )
    after = studies.get_session(code, token).get_screen()
    assert (after.key, after.items, after.receipt) == (before.key, before.items, before.receipt)


def test_postgresql_statistics_contain_no_answers(
    studies, postgres_url, monkeypatch, create_open_study, create_session
):
    def read_statistics(connection):
        query = "SELECT s::text FROM pg_stats s WHERE schemaname = current_schema()"
        return str(connection.exec_driver_sql(query).all())

    with monkeypatch.context() as patch:
        patch.setattr(migrations, "VERSION", "2")
        database = Database(postgres_url)
    code = create_open_study(steps=TEXT_STEPS, panel={}, consent="secret consent")
    create_open_study(consent="another secret consent")
    for index in range(5):
        session = create_session(
            code, PROLIFIC_PID=f"secret-{index}-id", SESSION_ID=f"secret-{index}-session"
        )
        session.submit(session.start().key, f"secret-{index}-text")
    with (
        closing(database),
        database.begin_exclusive_write() as connection,
        studies.store.database.begin_read() as source,
    ):
        for name in ("studies", "definitions", "responses", "answers"):
            table = sa.Table(name, sa.MetaData(), autoload_with=connection)
            connection.execute(table.insert(), source.execute(table.select()).mappings().all())
        connection.exec_driver_sql("ANALYZE answers, responses, definitions")
        assert "secret-3-text" in read_statistics(connection)
        migrations.upgrade_schema(connection)
        assert "secret" not in read_statistics(connection)
    with closing(database), database.begin_write() as connection:  # As autovacuum would.
        connection.exec_driver_sql("ANALYZE answers, responses, definitions")
        assert code in read_statistics(connection)
        assert "secret" not in read_statistics(connection)
