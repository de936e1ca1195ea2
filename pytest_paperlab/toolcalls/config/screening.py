"""What may be nowhere in a scoring config: credentials, and placeholders left unfilled."""

import re
from collections.abc import Iterator

from pytest_paperlab.config.secrets import REDACTED, names_credential, remember_secret
from pytest_paperlab.config.violations import Location, Violation
from pytest_paperlab.toolcalls.config.codes import SECRET

_TOKENIZER_SETTING = re.compile(r"(?:^|_)(?:[be]os|eot|pad|unk|sep|cls|mask|start|stop|end)_token$")
# Some prefixes start nothing but keys. Others also start names, such as sk-small and hf_runs, and
# count only before a long random-looking stretch.
_CREDENTIAL = re.compile(
    r"(?i:nvapi-|sk_live_|gh[po]_|github_pat_|xox[bp]-|bearer +)\S+"
    r"|(?:sk-|hf_|AIza)(?=[\w-]*?(?:[A-Za-z0-9]{16}|[a-z][A-Z][\w-]{20}|[0-9][A-Za-z0-9]{9}))[\w-]+"
)
_KEEP_IT_OUT = "put the key in an environment variable and name that in api.api_key_env"


def screen(value: object, at: Location = ()) -> Iterator[Violation]:
    """Each credential found is also masked in every later message."""
    if isinstance(value, dict):
        for key, item in value.items():
            if _is_credential(str(key)):
                remember_secret(str(key))
                yield Violation(f"has the key {REDACTED}", _KEEP_IT_OUT, at, SECRET)
            elif _names_credential(str(key)):
                if isinstance(item, str):
                    remember_secret(item)
                yield Violation("names a credential", _KEEP_IT_OUT, (*at, key), SECRET)
            else:
                yield from screen(item, (*at, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from screen(item, (*at, index))
    elif isinstance(value, str):
        if "REPLACE_ME_" in value:
            yield Violation("still holds a REPLACE_ME_ placeholder", "fill it in", at)
        elif _is_credential(value):
            remember_secret(value.strip())
            yield Violation("looks like a credential", _KEEP_IT_OUT, at, SECRET)


def _is_credential(text: str) -> bool:
    return _CREDENTIAL.fullmatch(text.strip()) is not None


def _names_credential(key: str) -> bool:
    name = key.lower().replace("-", "_")
    return names_credential(name) or (
        name.endswith("_token") and not _TOKENIZER_SETTING.search(name)
    )
