import secrets

import pytest

from nantonac.auth import keys
from nantonac.runtime.rate_limit import RateLimiter


@pytest.fixture
def verify_key(studies):
    """Verify a key, by default from a new tab at a new address."""
    limiter = RateLimiter()
    return lambda key, tab_id=None, address=None: keys.verify_key(
        studies, limiter, key, tab_id or secrets.token_hex(8), address or secrets.token_hex(8)
    )


@pytest.mark.parametrize("guess", ["", "admin"])
def test_verify_key_without_stored_key_raises(studies, verify_key, guess):
    with pytest.raises(keys.WrongKeyError):
        verify_key(guess)
    assert not keys.is_current_key_hash(studies, None)


def test_create_key_runs_once_and_stores_only_hashes(studies, verify_key, data_directory):
    key = keys.create_key_if_missing(studies)
    assert keys.create_key_if_missing(studies) is None
    (key_file,) = data_directory.iterdir()
    assert not any(part in key_file.read_text() for part in key.split("-"))
    assert keys.is_current_key_hash(studies, verify_key(f" {key.upper()} "))
    with pytest.raises(keys.WrongKeyError):
        verify_key(key_file.read_text().split()[0])


def test_reset_key_revokes_old_key_and_hash(studies, verify_key):
    old_key = keys.reset_key(studies)
    key_hash = verify_key(old_key)
    keys.reset_key(studies)
    assert not keys.is_current_key_hash(studies, key_hash)
    with pytest.raises(keys.WrongKeyError):
        verify_key(old_key)


def test_verify_key_five_failures_block_tab(studies, verify_key):
    key = keys.reset_key(studies)
    for _ in range(5):
        with pytest.raises(keys.WrongKeyError):
            verify_key("wrong", tab_id="tab")
    with pytest.raises(keys.TooManyAttemptsError):
        verify_key(key, tab_id="tab")


def test_verify_key_twenty_failures_block_address_but_not_organiser(studies, verify_key):
    key = keys.reset_key(studies)
    for attempt in range(25):
        with pytest.raises(keys.WrongKeyError if attempt < 20 else keys.TooManyAttemptsError):
            verify_key("wrong", address="shared")
    assert keys.is_current_key_hash(studies, verify_key(key, address="shared"))


@pytest.mark.parametrize("from_file", [False, True])
def test_key_from_secret_is_only_valid_key(studies, verify_key, monkeypatch, tmp_path, from_file):
    generated_key, secret = keys.create_key_if_missing(studies), secrets.token_hex(20)
    (tmp_path / "key").write_text(f"{secret}\n")
    variable = "NANTONAC_ORGANISER_KEY" + "_FILE" * from_file
    monkeypatch.setenv(variable, str(tmp_path / "key") if from_file else secret)
    assert keys.create_key_if_missing(studies) is None
    assert keys.is_current_key_hash(studies, verify_key(secret))
    with pytest.raises(keys.WrongKeyError):
        verify_key(generated_key)
    with pytest.raises(keys.NantonacError, match=f"comes from {variable}"):
        keys.reset_key(studies)


@pytest.mark.parametrize("secret", ["sushi2027", "ab" * 20, "-" * 40])
def test_key_from_weak_secret_signs_nobody_in(verify_key, monkeypatch, secret):
    monkeypatch.setenv("NANTONAC_ORGANISER_KEY", secret)
    with pytest.raises(keys.NantonacError, match="at least 32 random"):
        verify_key(secret)
