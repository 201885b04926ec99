"""Read auth.json, which is Hermes Agent's to write."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec


class PooledKey(msgspec.Struct, frozen=True):
    key: str
    base_url: str | None


class Logins(msgspec.Struct, frozen=True):
    """`oauth` names the providers with a login that only Hermes Agent can refresh."""

    pools: dict[str, tuple[PooledKey, ...]] = {}
    oauth: frozenset[str] = frozenset()
    active: str | None = None
    secrets: tuple[tuple[str, str], ...] = ()


class _Credential(msgspec.Struct):
    auth_type: str | None = None
    priority: float | None = None
    source: str | None = None
    access_token: str | None = None
    base_url: str | None = None


class _File(msgspec.Struct):
    credential_pool: dict[str, list[_Credential] | None] | None = None
    providers: dict[str, Any] | None = None
    active_provider: str | None = None


def read_logins(path: Path, content: bytes, variables: Mapping[str, str], warnings: list[str]) -> Logins:
    if not content.strip():
        return Logins()
    secrets: tuple[tuple[str, str], ...] = ()
    try:
        whole = msgspec.json.decode(content.decode("utf-8-sig"))
        secrets = tuple(_tokens("auth.json", whole))
        file = msgspec.convert(whole, _File, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        warnings.append(f"{path} cannot be read, so its keys are not used ({error}). See `hermes auth list`.")
        return Logins(secrets=secrets)
    pools, oauth = {}, set(file.providers or ())
    for provider, credentials in (file.credential_pool or {}).items():
        keys = []
        for entry in sorted(credentials or (), key=lambda entry: entry.priority or 0):
            kind, _, variable = (entry.source or "").partition(":")
            key = variables.get(variable) if kind == "env" else (entry.access_token or "").strip()
            if key:
                secrets += ((variable if kind == "env" else f"auth.json.{provider}", key),)
            if entry.auth_type not in (None, "api_key"):
                oauth.add(provider)
            elif key:
                keys.append(PooledKey(key, entry.base_url or None))
        pools[provider.lower()] = tuple(keys)
    return Logins(pools, frozenset(oauth), file.active_provider, secrets)


def _tokens(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _tokens(f"auth.json.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _tokens(name, item)
    elif isinstance(value, str) and name.endswith(("token", "_key", "secret")):
        yield name, value
