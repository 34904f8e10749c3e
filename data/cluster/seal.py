"""Encrypts what Ray carries. It keeps large messages in its object store, which it may spill to any node's disk."""

import os
from typing import Any

import cloudpickle
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


class Seal:
    """The key is made for one run, and is small enough to go from process to process without being stored."""

    def __init__(self, key: bytes | None = None) -> None:
        self.key = key or AESGCM.generate_key(256)
        self._cipher = AESGCM(self.key)

    def close(self, value: Any) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, cloudpickle.dumps(value), None)

    def open(self, sealed: bytes) -> Any:
        return cloudpickle.loads(self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))
