"""Browser tokens and receipt codes, neither of which can be recovered from the database.

The database holds their hashes, and each receipt XORed with a pad derived from its browser's token.
"""

import hashlib
import hmac
import secrets
import unicodedata

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32: no I, L, O or U.
_CONFUSABLE_CHARACTERS = str.maketrans("ILO", "110")
_RECEIPT_LENGTH = 16  # 80 bits, which resists online and offline brute force.

MIN_TOKEN_LENGTH = 16


def generate_token() -> str:
    return secrets.token_urlsafe(32)


def generate_receipt() -> str:
    return generate_code(_RECEIPT_LENGTH)


def generate_code(length: int) -> str:
    """The alphabet's size divides 256, so every character is equally likely."""
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in secrets.token_bytes(length))


def normalize_code(raw_code: str) -> str:
    text = unicodedata.normalize("NFKC", raw_code[:100]).upper().translate(_CONFUSABLE_CHARACTERS)
    return "".join(character for character in text if character in _ALPHABET)


def format_receipt(receipt: str) -> str:
    return "-".join(receipt[start : start + 4] for start in range(0, len(receipt), 4))


def hash_secret(study_code: str, secret: str) -> str:
    """Salt with `study_code`, so that one browser's responses cannot be linked across studies."""
    return hashlib.sha256(f"{study_code}\n{secret}".encode(errors="replace")).hexdigest()


def mask_receipt(receipt: str, token: str, receipt_hash: str) -> str:
    return _apply_pad(receipt.encode(), token, receipt_hash).hex()


def unmask_receipt(mask: str, token: str, receipt_hash: str) -> str:
    return _apply_pad(bytes.fromhex(mask), token, receipt_hash).decode()


def _apply_pad(content: bytes, token: str, receipt_hash: str) -> bytes:
    pad = hmac.digest(token.encode(errors="replace"), receipt_hash.encode(), "sha256")
    return bytes(a ^ b for a, b in zip(content, pad, strict=False))
