"""Verifying Deskhand's device from another of the account's, by comparing emoji (Matrix's `m.sas.v1`).

matrix-nio has this too, but with no request step, and with a commitment and emoji that are not the specification's.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Awaitable, Callable

import vodozemac
from nio.crypto import OlmDevice, Sas
from unpaddedbase64 import encode_base64

from deskhand.base.errors import Conflict, Retry
from deskhand.base.text import shorten
from deskhand.packs.messenger.networks.matrix_device import Device
from deskhand.packs.messenger.networks.matrix_events import Json, at

PREFIX, METHOD = "m.key.verification.", "m.sas.v1"
AGREEMENT, HASH, MAC = "curve25519-hkdf-sha256", "sha256", "hkdf-hmac-sha256.v2"
POLL_MS = 5000

Compare = Callable[[list[tuple[str, str]], str], Awaitable[bool]]
"""Shows the emoji with their names, and the other device's name. Gives whether the person sees the same there."""


def _failed(why: str) -> Conflict:
    return Conflict("verification_failed", f"The device was not verified: {why}.", retry=Retry.NEVER_RETRY)


def _commitment(key: str, start: Json) -> str:
    canonical = json.dumps(start, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return str(encode_base64(hashlib.sha256((key + canonical).encode()).digest()))


class Verification:
    def __init__(self, device: Device) -> None:
        self._device, self._id, self._sas = device, secrets.token_hex(12), vodozemac.Sas()
        self._others: list[OlmDevice] = []

    async def _send(self, kind: str, content: Json, to: list[OlmDevice] | None = None) -> Json:
        content = content | {"transaction_id": self._id}
        await self._device.send(PREFIX + kind, {self._device.account: {one.id: content for one in to or self._others}})
        return content

    async def _next(self, *kinds: str) -> tuple[str, Json]:
        """Others wait their turn: a MAC can come while the person is still comparing."""
        events = self._device.verification_events
        while True:
            for event in list(events):
                kind, content = event["type"].removeprefix(PREFIX), at(event, dict, "content")
                if (event.get("sender"), content.get("transaction_id")) != (self._device.account, self._id):
                    continue
                if kind == "cancel":
                    raise _failed(f"the other device cancelled ({shorten(at(content, str, 'reason'), 100)})")
                if kind in kinds:
                    events.remove(event)
                    return kind, content
            await self._device.catch_up(POLL_MS)

    async def _require(self, holds: object, code: str, why: str) -> None:
        if not holds:
            await self._send("cancel", {"code": code, "reason": why})
            raise _failed(why)

    async def run(self, compare: Compare) -> str:
        """Gives the other device's name. It then signs this one for the account, if it can."""
        device = self._device
        if not (everyone := await device.devices_of([device.account])):
            raise _failed("the account has no other device. Log in to a Matrix app first")
        self._others = everyone
        await self._send(
            "request", {"from_device": device.id, "methods": [METHOD], "timestamp": int(time.time() * 1000)}
        )
        _, ready = await self._next("ready")
        other = next((one for one in everyone if one.id == ready.get("from_device")), None)
        await self._require(
            other and METHOD in at(ready, list, "methods"), "m.unknown_method", "it cannot compare emoji"
        )
        assert other
        self._others = [other]
        if rest := [one for one in everyone if one is not other]:
            await self._send("cancel", {"code": "m.accepted", "reason": "Another device answered"}, rest)
        established, info = await self._exchange_keys(other)
        name = other.display_name or other.id
        emoji = [Sas.emoji[index] for index in established.bytes(info).emoji_indices]
        await self._require(await compare(emoji, name), "m.mismatched_sas", "the emoji differ")
        await self._exchange_macs(established, other)
        await self._send("done", {})
        await self._next("done")
        return str(name)

    async def _exchange_keys(self, other: OlmDevice) -> tuple[vodozemac.EstablishedSas, str]:
        device, own_key = self._device, self._sas.public_key.to_base64()
        offer = {"key_agreement_protocols": [AGREEMENT], "hashes": [HASH], "message_authentication_codes": [MAC]}
        shown = {"short_authentication_string": ["decimal", "emoji"]}
        start = await self._send("start", {"from_device": device.id, "method": METHOD} | offer | shown)
        # If both sides start, the one with the smaller id has.
        kind, said = await self._next("accept", *["start"] * (other.id < device.id))
        if kind == "accept":
            chosen = [said.get(name) for name in ("key_agreement_protocol", "hash", "message_authentication_code")]
            await self._require(chosen == [AGREEMENT, HASH, MAC], "m.unknown_method", "its methods are too old")
            await self._send("key", {"key": own_key})
            their_key = at((await self._next("key"))[1], str, "key")
            kept_its_word = _commitment(their_key, start) == said.get("commitment")
            await self._require(kept_its_word, "m.mismatched_commitment", "its key is not the one that it promised")
        else:
            fits = said.get("method") == METHOD and all(offer[name][0] in at(said, list, name) for name in offer)
            await self._require(fits, "m.unknown_method", "its methods are too old")
            methods = {"key_agreement_protocol": AGREEMENT, "hash": HASH, "message_authentication_code": MAC}
            await self._send("accept", {"method": METHOD, "commitment": _commitment(own_key, said)} | methods | shown)
            their_key = at((await self._next("key"))[1], str, "key")
            await self._send("key", {"key": own_key})
        sides = [f"{device.account}|{device.id}|{own_key}", f"{other.user_id}|{other.id}|{their_key}"]
        info = "|".join(("MATRIX_KEY_VERIFICATION_SAS", *(sides if kind == "accept" else sides[::-1]), self._id))
        try:
            return self._sas.diffie_hellman(vodozemac.Curve25519PublicKey.from_base64(their_key)), info
        except Exception:
            raise _failed("its key is malformed") from None

    async def _exchange_macs(self, established: vodozemac.EstablishedSas, other: OlmDevice) -> None:
        device = self._device
        own, theirs = device.account + device.id, other.user_id + other.id

        def mac(text: str, about: str, sides: str) -> str:
            return str(established.calculate_mac(text, f"MATRIX_KEY_VERIFICATION_MAC{sides}{self._id}{about}"))

        key_id = f"ed25519:{device.id}"
        proof = {
            "mac": {key_id: mac(device.fingerprint, key_id, own + theirs)},
            "keys": mac(key_id, "KEY_IDS", own + theirs),
        }
        await self._send("mac", proof)
        said = (await self._next("mac"))[1]
        macs, key_id = at(said, dict, "mac"), f"ed25519:{other.id}"
        expected = mac(",".join(sorted(macs)), "KEY_IDS", theirs + own), mac(other.ed25519, key_id, theirs + own)
        await self._require((said.get("keys"), macs.get(key_id)) == expected, "m.key_mismatch", "its keys do not match")
