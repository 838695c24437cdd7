"""The one rule for what is a secret, and the masking that keeps one out of the store.

A value is known for a secret by the name that it goes under, be that a variable, a setting, a
header, a flag or a part of a URL. What an eval shows its candidate is never searched for keys,
since it may be about them.
"""

import html
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import AnyStr
from urllib.parse import quote, unquote

_SHORTEST = 8
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NAME = re.compile(r"(^|_)(KEY|\w*(APIKEY|TOKEN|SECRET|PASSWORD))(_|$)")
_LOOSE_NAME = re.compile(
    r"(^|_)(PASS(WD|PHRASE)?|AUTH(ORIZATION)?|CRED(ENTIAL)?S?|PAT|COOKIE|BEARER|SIG(NATURE)?"
    r"|API_KEYS|WEBHOOK(_URL)?)$|_PWD$"
)
"""Names that settings have too, as `FIRST_PASS` does. The value decides."""
_CERTAIN_NAME = re.compile(r"((API|AUTH|ACCESS|BOT|PRIVATE|SECRET)_?(KEY|TOKEN)|SECRET|PASSWORD)$")
_TELLING_NAME = re.compile(
    r"(API|AUTH|ACCESS|BOT|PRIVATE)_?(KEY|TOKEN)|SECRET|PASSW|PASSPHRASE|_PWD$|CRED|AUTH|COOKIE"
    r"|WEBHOOK|BEARER|(?<!FIRST_)(?<!SECOND_)(?<!LAST_)(?<!FINAL_)PASS$"
)
"""Under any other name, such as `MODEL_KEY`, a secret must look like one."""
_SETTING_WORDS = {
    *("MAX", "MIN", "NUM", "COUNT", "LIMIT", "BUDGET", "CAP", "SIZE", "LENGTH", "LEN", "WINDOW"),
    *("THRESHOLD", "RATIO", "RATE", "OVERLAP", "PENALTY", "TTL", "TIMEOUT", "USE", "ENABLE"),
    *("ENABLED", "MODE", "FORMAT", "ENCODING", "FIELD", "COLUMN", "SORT", "PARTITION"),
    *("STOP", "EOS", "BOS", "PAD", "ANSWER", "EXPECTED", "CACHE", "PRIMARY", "FOREIGN", "PUBLIC"),
    *("FILE", "PATH", "DIR", "URL", "URI", "NAME", "TYPE", "ENV", "HEADER", "PREFIX", "WORD"),
}
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{10,}|[A-Za-z]{20,}")
_WORDS = re.compile(
    r"([a-z]{1,19}|[A-Z]{1,19})?(([A-Z]{2,4})?[A-Z][a-z]{2,15}|Ai|Id|V\d)*\d{0,8}[A-Za-z]?"
)
ISSUERS = (
    *("sk", "pk", "rk", "gsk", "xai", "hf", "gh[pousr]", "github_pat", "glpat", "xox[abp]"),
    *("npm", "pypi"),
)
"""What stands before a dash or an underscore at the start of a key."""
ISSUED_STARTS = ("A(?:[KS]IA|Iza)", "eyJ")
ISSUED = re.compile(
    rf"(({'|'.join(ISSUERS)})[-_]|{'|'.join(ISSUED_STARTS)})(?=[\w.-]*[A-Za-z\d]{{16}})[\w.-]+"
)
"""The forms in which well-known services issue keys. Such a value is a secret under any name."""
_ORDINARY = re.compile(r"[~.]*/\S*|\w+://\S*|[\w./-]+\.[a-z]{2,7}|[\d.,:_ T-]+Z?|<\|?\S+\|?>")
"""A path, an address, a file's name, a number, a date, or a model's special token."""
_STAND_IN = re.compile(
    r"(?i)\$\{?\w+\}?|\{\{?(env:)?\w+\}\}?|<[^<>]*>|\[secret[^\]]*\]"
    r"|(\w{1,6}[-_]){0,2}[x*.0]+|0?123456789?0?|(test|token|password|secret)[-_]?(abc)?1234?"
)
_STAND_IN_WORDS = {
    *("no", "not", "none", "needed", "required", "unused", "dummy", "placeholder", "fake"),
    *("your", "here", "change", "changeme", "replace", "example", "anything", "empty", "webui"),
}
USER_INFO = re.compile(r"://([^\s/:@\"']*)(?::([^\s/\"']*))?@")
_ASSIGNMENT = re.compile(r"(?<![\w.-])([\w.-]+)=[\"']?((?:Bearer |Basic )?[^\s\"'&;,#]+)")
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ \t]*[=:][ \t]*"""
    r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'"""
    # In `old key: api_key = "…"`, the pair is the second one.
    r"""|(?!//|[\w.-]+[ \t]*(?:=[ \t]*["']|[=:][ \t]+[^\s#]))((?:Bearer |Basic )?[^\s"',;{\[]+))"""
)


def is_secret(name: str, value: str | None = None) -> bool:
    """Tell whether a named value is a credential, and so is in no fingerprint.

    Without `value`, tell whether the name may be a credential's. Under a vague name, such as
    `MODEL_KEY`, the value must look issued. Under a telling one, it is a setting only if name and
    value both say so, as in `SECRET_NAME=prod-db`.
    """
    spelt = _spelt(name)
    is_named = bool(_NAME.search(spelt))
    if value is None:
        return is_named or bool(_LOOSE_NAME.search(spelt))
    if _CERTAIN_NAME.search(spelt) or ISSUED.fullmatch(value):
        return True
    if not (_TELLING_NAME.search(spelt) or looks_issued(value)):
        return False
    if not is_named:
        return bool(_LOOSE_NAME.search(spelt)) and not is_placeholder(value)
    is_plain = len(value) < 20 or _ORDINARY.fullmatch(value)
    return (
        _SETTING_WORDS.isdisjoint(spelt.split("_")) or not is_plain or bool(_RANDOM.search(value))
    )


def _spelt(name: str) -> str:
    """Spell `apiKey` and `x-api-key` as a variable would."""
    return "_".join(_WORD.findall(name)).upper()


def is_placeholder(value: str) -> bool:
    """Tell whether a value is too short or plain to be a real key, as `not-needed` is.

    Masking such a value would damage the ordinary text that has it too.
    """
    value = re.sub(r"^(Bearer|Basic|Token) +", "", value.strip())
    if len(value) < _SHORTEST or _STAND_IN.fullmatch(value):
        return True
    if _RANDOM.search(value):
        return False
    if _ORDINARY.fullmatch(value):
        return True
    words = re.split(r"[-_. ]", value)
    if not all(word.isalpha() for word in words):
        return False
    if not (value[1:].islower() or value.isupper() or value.istitle()):
        return False
    return len(value) < 16 or not _STAND_IN_WORDS.isdisjoint(map(str.lower, words))


def looks_issued(value: str) -> bool:
    """Tell whether a value is in a service's form, or has a part that is no word or version."""
    if ISSUED.fullmatch(value) or re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])\S*[!#$%^&*]\S*", value):
        return True
    return any(map(_is_random_part, re.findall(r"[A-Za-z\d]+", value)))


def _is_random_part(part: str) -> bool:
    if re.fullmatch(r"(?=.*\d[a-f]+\d)[a-f\d]{4,}|(?!20)\d{10,}", part):
        return True
    if len(part) >= 16:
        return not _WORDS.fullmatch(part)
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", part)
    is_named = re.match(r"[A-Za-z][a-z]{4}", part) and len(runs) < 6  # As Mixtral8x7B is.
    return len(part) >= 8 and len(runs) >= 4 and not is_named and not _WORDS.fullmatch(part)


def is_service_key(name: str, value: str) -> bool:
    """Tell whether a named secret is plainly a service's key, and no judge's expected answer."""
    is_named = re.search(r"(API|AUTH|ACCESS|BOT)_?(KEY|TOKEN)|CLIENT_SECRET|AUTHORIZ", _spelt(name))
    return bool(is_named or ISSUED.fullmatch(value))


def looks_random(value: str) -> bool:
    """Tell whether a value is one long word that no person would have made up."""
    return bool(re.fullmatch(r"\S{20,}", value) and _RANDOM.search(value)) and "://" not in value


@lru_cache(4096)
def secrets_of(name: str, value: str) -> tuple[str, ...]:
    """Return what must be masked of a named value: all of it, or the passwords and keys in it."""
    value = value.strip()
    if re.search("[\ud800-\udc7f\udd00-\udfff]", value):  # No bytes stand for these.
        return ()
    found = list(_within(value))
    if is_secret(name, value) and not is_placeholder(value):
        found += [re.sub(r"^(Bearer|Basic|Token) +", "", value)]
        found += (part for part in re.split(r"[\s,;]+", value) if looks_random(part))
    return tuple(dict.fromkeys(found))


def _within(value: str) -> Iterator[str]:
    """Yield the secrets in a URL, a connection string, a command line or a JSON object."""
    for user, password in USER_INFO.findall(value):
        if not is_placeholder(password):
            yield from (password, unquote(password))
        elif len(password) > 3 and not password.isalpha() and not _STAND_IN.fullmatch(password):
            yield f":{password}@"  # Alone, it is too short to tell from other text.
        if len(user) >= 16 and not is_placeholder(user):
            yield user
    for name, inner in pairs_in(value) if value[:1] == "{" else _ASSIGNMENT.findall(value):
        if len(inner) < len(value):
            yield from secrets_of(name, inner)


def pairs_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield each name and value of a text that is JSON, TOML, YAML, INI, shell or the like."""
    for name, double, single, bare in _PAIR.findall(text):
        try:
            yield name, json.loads(f'"{double}"') or single or bare
        except ValueError:
            yield name, double


def named_secrets(values: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return each secret among some named values, with the name that it goes under."""
    return {secret: name for name, value in values for secret in secrets_of(name, value)}


def environment_secrets(variables: Iterable[str] = ()) -> dict[str, str]:
    """Return each secret in the environment as it is now, with its variable.

    The `variables` are known to hold keys, whatever they are called.
    """
    keys = {s: name for name in variables for s in secrets_of("API_KEY", os.environ.get(name, ""))}
    return named_secrets(sorted(os.environ.items())) | keys


def provider_keys(variables: Iterable[str] = ()) -> tuple[str, ...]:
    """Return the secrets in the environment, those in `variables` included."""
    return tuple(environment_secrets(variables))


def without_secrets(name: str, value: str) -> str:
    """Return a value that is no credential itself, less those in it, as for a URL's digest."""
    for secret in sorted(secrets_of(name, value), key=len, reverse=True):
        value = value.replace(secret, "")
    return re.sub(r"(?<=://)[^\s/]*@", "", value)


@lru_cache(4096)
def spellings(secret: str) -> tuple[bytes, ...]:
    """Return a secret as it is, and as JSON, Python, HTML and URLs escape it."""
    once = [json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (False, True)]
    once += [once[1].replace("/", "\\/"), repr(secret)[1:-1]]
    twice = [json.dumps(each, ensure_ascii=False)[1:-1] for each in once]
    raw = secret.encode("utf-8", "surrogateescape")
    forms = dict.fromkeys([secret, *once, *twice, html.escape(secret), quote(raw, safe="")])
    return tuple(form.encode("utf-8", "surrogateescape") for form in forms)


@lru_cache(64)
def longest_first(secrets: tuple[str, ...]) -> list[bytes]:
    """Return every spelling of some secrets, in the order in which they are masked."""
    return sorted({form for each in secrets for form in spellings(each)}, key=len, reverse=True)


def mask_keys(text: AnyStr, keys: Iterable[str]) -> AnyStr:
    """Replace each spelling of each secret with as many asterisks, so that spans stand."""
    for form in longest_first(tuple(keys)):
        if isinstance(text, bytes):
            text = text.replace(form, b"*" * len(form))
        else:
            spelt = form.decode("utf-8", "surrogateescape")
            text = text.replace(spelt, "*" * len(spelt))
    return text
