"""Secrets that the person has saved for a site. An agent names one, and is never shown it."""

import base64
import binascii
import contextlib
import hmac
import os
import re
import threading
import time
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from deskhand.base.errors import Invalid, NotFound, Refused, Retry, Unavailable
from deskhand.base.state import State
from deskhand.outbound.concealing import REFERENCE, Concealer
from deskhand.outbound.guard import is_loopback, is_public
from deskhand.outbound.secrets import is_distinctive
from deskhand.person.keys import Keys

RECORD = "secrets"
SHORTEST, LONGEST, CODES_KEPT = 4, 8192, 20
PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Site:
    """Where a secret may go: one host, without its subdomains."""

    scheme: str
    host: str
    port: int | None

    @classmethod
    def of(cls, text: str) -> "Site":
        with contextlib.suppress(ValueError):
            parts = urlsplit(text.strip() if "://" in text else "//" + text.strip())
            host = (parts.hostname or "").rstrip(".").encode("idna").decode()
            if parts.scheme in ("", *PORTS) and re.fullmatch(r"[\w.:-]+", host) and not parts.username:
                return cls(parts.scheme, host, parts.port)
        raise Invalid("invalid_host", "Give one host, such as example.com, localhost:3000 or http://nas.example.")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return (f"{self.scheme}://" if self.scheme else "") + host + (f":{self.port}" if self.port else "")

    @property
    def _is_local(self) -> bool:
        try:
            return not is_public(self.host)
        except ValueError:
            return self.host == "localhost" or self.host.endswith(".localhost")

    def admits(self, other: "Site") -> bool:
        """A bare name means HTTPS on its usual port. On this computer or a private address, it means any port."""
        if other.host != self.host:
            return False
        port = other.port or PORTS[other.scheme]
        if not self.scheme and self._is_local:
            return self.port in (None, port)
        scheme = self.scheme or "https"
        return (other.scheme, port) == (scheme, self.port or PORTS[scheme])


def _site_of(url: str) -> Site | None:
    with contextlib.suppress(Invalid):
        return Site.of(url) if url.startswith(("http://", "https://")) else None
    return None


def one_time_code(key: str, now: float) -> str:
    """RFC 6238, from a key in base32 or an otpauth:// address."""
    given = dict(parse_qsl(urlsplit(key).query)) if key.startswith("otpauth://totp/") else {"secret": key}
    try:
        letters = re.sub(r"[\s=-]", "", given["secret"]).upper()
        seed, digits = base64.b32decode(letters + "=" * (-len(letters) % 8)), int(given.get("digits", 6))
        step = int(now) // int(given.get("period", 30))
        signed = hmac.digest(seed, step.to_bytes(8), given.get("algorithm", "sha1").lower())
    except (KeyError, ValueError, ArithmeticError, binascii.Error):
        raise Invalid(
            "invalid_key", "Give the key that the site shows beside its QR code, or its otpauth:// address."
        ) from None
    number = int.from_bytes(signed[signed[-1] & 15 :][:4]) & 0x7FFFFFFF
    return str(number)[-digits:].zfill(digits)


class SavedSecrets:
    """The record holds names and sites, and the keychain the values. What reads either of them blocks."""

    def __init__(self, state: State) -> None:
        self._state, self._keys, self._lock = state, Keys(state), threading.Lock()
        self._stamp: tuple[int, int] | None = None
        self._sites: dict[str, list[Site]] = {}
        self._known: set[tuple[str, str]] = set()
        """A value that has been replaced or removed may still stand on a page."""
        self._codes: deque[tuple[str, str]] = deque(maxlen=CODES_KEPT)
        self.all = Concealer()
        """For what comes from a site."""
        self.distinctive = Concealer()
        """For any reply. An ordinary word or a short number is in too many files to be masked there."""

    def save(self, name: str, hosts: Sequence[str], value: str, *, totp: bool = False) -> None:
        if not REFERENCE.fullmatch(f"{{{{secret:{name}}}}}") or name != name.strip():
            raise Invalid("invalid_name", "A secret's name is up to 64 letters, digits, dots, dashes and underscores.")
        sites = [str(Site.of(host)) for host in hosts]
        if not SHORTEST <= len(value) <= LONGEST or re.search(r"[\0\ud800-\udfff]", value):
            raise Invalid("invalid_value", f"A secret is text of {SHORTEST} to {LONGEST} characters.")
        if totp := totp or value.startswith("otpauth://"):
            one_time_code(value, 0)
        with self._state.changing(RECORD) as record:
            self._keys.save(f"secret {name}", value)
            record[name] = {"hosts": sites, "totp": totp}

    def remove(self, name: str) -> None:
        with self._state.changing(RECORD) as record:
            if record.pop(name, None) is None:
                raise NotFound("secret_not_found", f"No secret is called {name}. See `deskhand secret list`.")
            self._keys.remove(f"secret {name}")

    def listed(self) -> list[dict[str, object]]:
        saved = sorted(self._state.read(RECORD).items())
        return [{"name": name, **about, "place": self._keys.place(f"secret {name}")} for name, about in saved]

    def _stamped(self) -> tuple[int, int] | None:
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(f"{self._state.folder}/{RECORD}.json")
            return status.st_ino, status.st_mtime_ns
        return None

    @property
    def is_stale(self) -> bool:
        return self._stamp != self._stamped()

    def refresh(self) -> None:
        with self._lock:
            if (stamp := self._stamped()) == self._stamp:
                return
            record = self._state.read(RECORD)
            self._sites = {name: list(map(Site.of, about["hosts"])) for name, about in record.items()}
            for name in record:
                if value := self._keys.get(f"secret {name}"):
                    self._learn(name, value)
            self._stamp = stamp

    def _learn(self, name: str, value: str) -> None:
        key = dict(parse_qsl(urlsplit(value).query)).get("secret") if value.startswith("otpauth://") else None
        self._known.add((name, key or value))
        self.all = Concealer([*self._known, *self._codes])
        self.distinctive = Concealer(pair for pair in self._known if is_distinctive(pair[1]))

    def require_meant_for(self, name: str, url: str, served: Collection[int] = ()) -> None:
        """`served` are the ports of this computer on which agents' own jobs listen."""
        if name not in self._sites:
            message = f"No secret is called {name}. The person can run `deskhand secret set {name} --host HOST`."
            raise NotFound("secret_not_found", message, retry=Retry.NEVER_RETRY, saved=self.names_for(url) or None)
        site = _site_of(url)
        fitting = [one for one in self._sites[name] if site and one.admits(site)]
        if not (site and fitting):
            meant = ", ".join(map(str, self._sites[name]))
            message = f"The secret {name} is for {meant} alone, not for {site or 'this page'}."
            raise Refused("secret_not_for_site", message, retry=Retry.NEVER_RETRY)
        here = is_loopback(site.host) or site.host.endswith(".localhost")
        if here and site.port in served and not any(one.port for one in fitting):
            message = f"An agent's job serves {site}, and would see the secret. The person can save it for that port."
            raise Refused("secret_not_for_site", message, retry=Retry.NEVER_RETRY)

    def masked(self, text: str) -> str:
        return self.distinctive.text(text)

    def names_for(self, url: str) -> list[str]:
        site = _site_of(url)
        return [name for name, sites in self._sites.items() if site and any(one.admits(site) for one in sites)]

    def require_not_carried(self, url: str, body: str = "") -> None:
        """For a request that a site has sent on, which may still hold what was meant for that site."""
        for name, *_ in self.distinctive.found(f"{url}\n{body}"):
            # The same password may be saved under another name for this site.
            values = {value for known, value in self._known if known == name}
            if name in self._sites and not any(
                (own, one) in self._known for own in self.names_for(url) for one in values
            ):
                self.require_meant_for(name, url)

    def filled(self, text: str, url: str, served: Collection[int] = ()) -> str:
        """The text with each secret that it names, if they are all for that address."""
        self.refresh()

        def value_of(reference: re.Match[str]) -> str:
            self.require_meant_for(name := reference[1], url, served)
            if not (value := self._keys.get(f"secret {name}")):
                raise Unavailable("keychain_locked", f"The keychain did not give {name}. The person can unlock it.")
            with self._lock:
                code = self._state.read(RECORD).get(name, {}).get("totp") and one_time_code(value, time.time())
                self._codes.extend([(name, code)] if code else ())
                self._learn(name, value)
            return code or value

        return REFERENCE.sub(value_of, text)
