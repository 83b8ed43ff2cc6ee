"""Keys and signatures in minisign's formats. Whatever is malformed or does not verify raises ValueError.

The library for this needs a `cryptography` that has no wheels for Intel Macs.
"""

import base64
import hashlib
import secrets
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

ED25519, PREHASHED, SCRYPT, NO_PASSWORD, BLAKE2 = b"Ed", b"ED", b"Sc", b"\0\0", b"B2"
UNTRUSTED, TRUSTED = b"untrusted comment: ", b"trusted comment: "
# The algorithm, the key's id, and the key or the signature.
PUBLIC_KEY, SIGNATURE = struct.Struct("2s8s32s"), struct.Struct("2s8s64s")
# Three algorithms, scrypt's salt and two limits, and the part that a password encrypts.
SECRET_KEY = struct.Struct("<2s2s2s32sQQ104s")
# What minisign itself sets.
MOST_OPERATIONS, MOST_MEMORY = 1 << 25, 1 << 30


def _unpacked(layout: struct.Struct, line: str | bytes) -> tuple[Any, ...]:
    if len(data := base64.b64decode(line, validate=True)) != layout.size:
        raise ValueError("its length is wrong")
    return layout.unpack(data)


def _lines(data: bytes, count: int) -> list[bytes]:
    """Those after the opening comment."""
    comment, *lines = data.removeprefix(b"\xef\xbb\xbf").strip().splitlines() or [b""]
    if len(lines) != count or not comment.startswith(UNTRUSTED):
        raise ValueError("it is not in minisign's format")
    return lines


def public_key(line: str) -> tuple[bytes, Ed25519PublicKey]:
    algorithm, key_id, key = _unpacked(PUBLIC_KEY, line)
    if algorithm != ED25519:
        raise ValueError("its algorithm is unknown")
    return key_id, Ed25519PublicKey.from_public_bytes(key)


def verify(data: bytes, signature_file: bytes, key_line: str) -> None:
    key_id, key = public_key(key_line)
    first, comment, second = _lines(signature_file, 3)
    algorithm, signer, signature = _unpacked(SIGNATURE, first)
    if signer != key_id or algorithm not in (ED25519, PREHASHED) or not comment.startswith(TRUSTED):
        raise ValueError("it is not a signature by that key")
    try:
        key.verify(signature, hashlib.blake2b(data).digest() if algorithm == PREHASHED else data)
        key.verify(base64.b64decode(second, validate=True), signature + comment.removeprefix(TRUSTED))
    except InvalidSignature:
        raise ValueError("the signature does not hold") from None


@dataclass(frozen=True)
class SecretKey:
    key_id: bytes = field(default_factory=lambda: secrets.token_bytes(8))
    key: Ed25519PrivateKey = field(default_factory=Ed25519PrivateKey.generate)

    @classmethod
    def parse(cls, data: bytes, password: Callable[[], str]) -> Self:
        algorithm, protection, _, salt, operations, memory, body = _unpacked(SECRET_KEY, _lines(data, 1)[0])
        if algorithm != ED25519 or protection not in (SCRYPT, NO_PASSWORD):
            raise ValueError("its algorithm is unknown")
        if protection == SCRYPT and body[72:] != _checksum(body[:72]):
            stream = _scrypt(salt, operations, memory, len(body)).derive(password().encode())
            body = bytes(one ^ other for one, other in zip(body, stream, strict=True))
            if body[72:] != _checksum(body[:72]):
                raise ValueError("the password is wrong")
        if (key := Ed25519PrivateKey.from_private_bytes(body[8:40])).public_key().public_bytes_raw() != body[40:72]:
            raise ValueError("it is damaged")
        return cls(body[:8], key)

    def encoded(self) -> bytes:
        """With no password."""
        body = self.key_id + self.key.private_bytes_raw() + self.key.public_key().public_bytes_raw()
        packed = SECRET_KEY.pack(ED25519, NO_PASSWORD, BLAKE2, b"", 0, 0, body + _checksum(body))
        return UNTRUSTED + b"minisign secret key\n" + base64.b64encode(packed) + b"\n"

    @property
    def public(self) -> str:
        return base64.b64encode(ED25519 + self.key_id + self.key.public_key().public_bytes_raw()).decode()

    def sign(self, data: bytes) -> bytes:
        signature, comment = self.key.sign(hashlib.blake2b(data).digest()), b"timestamp:%d" % time.time()
        first, second = map(base64.b64encode, (PREHASHED + self.key_id + signature, self.key.sign(signature + comment)))
        return b"\n".join((UNTRUSTED + b"signature from minisign secret key", first, TRUSTED + comment, second, b""))


def _checksum(body: bytes) -> bytes:
    return hashlib.blake2b(ED25519 + body, digest_size=32).digest()


def _scrypt(salt: bytes, operations: int, memory: int, length: int) -> Scrypt:
    """libsodium's way from its two limits to scrypt's parameters."""
    if operations > MOST_OPERATIONS or memory > MOST_MEMORY:
        raise ValueError("it would take too long to decrypt")
    operations = max(operations, 32768)
    by_time = operations < memory // 32
    cost = 1 << max((operations // 32 if by_time else memory // 1024).bit_length() - 1, 1)
    return Scrypt(salt, length, cost, 8, 1 if by_time else operations // 4 // cost // 8)
