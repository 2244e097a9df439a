import re
import shlex

TABLE = 'judge,sample,crunch,"salt, sweet"\n' + "".join(
    f"j{n},{item},{1 + n * len(item) % 5},{1 + (n + len(item)) % 4}\n"
    for n in range(6)
    for item in ("Tea", "Cake", "Toast")
)


def test_data_convert_ambiguous_table_accepts_schema_or_suggested_options(run_cli, tmp_path):
    (path := tmp_path / "panel.csv").write_text(TABLE)
    error = run_cli("data", "convert", path, expected_status=2).err
    options = shlex.split(re.search(r"give (--respondent-column .*)\.", error)[1])
    expected = run_cli("data", "convert", path, *options).out
    assert expected.count('"salt, sweet"') == expected.count("crunch") == 18

    proposal = run_cli("data", "schema", path)
    assert "only a proposal" in proposal.err
    (schema_path := tmp_path / "panel.toml").write_text(proposal.out)
    assert run_cli("data", "convert", path, "--schema", schema_path).out == expected
