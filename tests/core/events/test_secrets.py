import json
import random
from string import ascii_letters, ascii_lowercase, digits

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openeval.core.benchmark.settings_secrets import marked_table
from openeval.core.events.secret_files import (
    blind_digest,
    holds_credentials,
    secrets_in_file,
    without_git_credentials,
)
from openeval.core.events.secret_marks import differs_only_in_secrets
from openeval.core.events.secret_texts import written_keys
from openeval.core.events.secrets import is_secret, mask_keys, pairs_in, secrets_of

KEY = "Zq8x41LmN07pRt55"
PEM = f"-----BEGIN PRIVATE KEY-----\n{KEY * 4}\n-----END PRIVATE KEY-----\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, KEY) for name in ("HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "DB_PASS")),
        *((name, KEY) for name in ("apiKey", "x-api-key", "X-Gateway-Auth", "--token", "GH_PAT")),
        ("Authorization", f"Bearer {KEY}"),
        ("DATABASE_URL", f"postgresql://me:{KEY}@db/main"),
        ("REMOTE", f"https://{KEY}@git.test/r"),
        ("OPENAI_BASE_URL", f"https://llm.test/v1?x=1&key={KEY}"),
        ("DSN", f"host=db password={KEY} user=me"),
        ("CONFIG", json.dumps({"region": "eu-west-1", "client_secret": KEY})),
    ],
)
def test_a_secret_is_known_by_its_name(name, value):
    assert secrets_of(name, value) == (KEY,)


@pytest.mark.parametrize(
    "value",
    [
        *("not-needed", "lm-studio", "12345678", "EMPTY", "sk-no-key-required", "placeholder"),
        *("your-api-key-here", "sk-xxxxxxxxxxxxxxxxxxxxxxxx", "token-abc123", "sk-1234"),
        *("${OTHER_KEY}", "<your key goes here>", "llama.cpp", "Bearer not-needed", ""),
    ],
)
def test_a_placeholder_is_no_secret(value):
    assert secrets_of("LOCAL_API_KEY", value) == ()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SSH_KEY", "/home/me/.ssh/id_ed25519"),
        ("TOKEN_URL", "https://login.test/oauth2/token"),
        ("SECRET_NAME", "prod-db-01"),
        ("CACHE_KEY", "2024-01-31"),
        ("target_key", "final_answer_v2"),
        ("answer_key", "B12-C34-D56"),
        ("stop_token", "<|endoftext|>"),
        *(("MODEL_KEY", name) for name in ("gpt-4o-mini", "claude-3-5-sonnet-20241022")),
        *(("MODEL_KEY", name) for name in ("qwen3-235b-a22b", "Mixtral8x7B", "Llama-3.1-8B")),
        *(("JIRA_PROJECT_KEY", name) for name in ("PLATFORM2", "PLATFORM2024", "myProjectV2")),
        ("FLAG_KEY", "enableNewCheckoutFlow2"),
        ("END_TOKEN", "END_OF_ANSWER_MARKER"),
        ("FIRST_PASS", "gpt-4o-mini"),
        ("TOKENIZER", "cl100k_base"),
        ("PWD", "/srv/a1b2c3d4e5f6"),
        ("COMMIT", "9fceb02d0ae598e95dc970b74767f19372d61af8"),
        ("DATABASE_URL", "postgresql://postgres:postgres@localhost/postgres"),
    ],
)
def test_an_ordinary_value_is_no_secret(name, value):
    assert secrets_of(name, value) == ()


def test_a_random_value_is_a_secret_under_a_vague_name():
    chance = random.Random(1)
    alphabets = ("0123456789abcdef", ascii_letters + digits, ascii_lowercase + digits)
    values = ["".join(chance.choices(a, k=n)) for a in alphabets for n in (20, 32) * 200]
    assert [value for value in values if secrets_of("MAPS_KEY", value) != (value,)] == []
    assert not is_secret("MODEL_KEY", "o3")


@pytest.mark.parametrize(
    "text",
    [
        *(f"api_key: {KEY}", f'OPENAI_API_KEY="{KEY}"', f'api_key: str = "{KEY}"'),
        *(f'os.environ["HF_TOKEN"] = "{KEY}"', f'getenv("MAPS_KEY", "{KEY}")', f"a --token {KEY}"),
        *(f'curl -H "Authorization: Bearer {KEY}"', f'# old key: api_key="{KEY}"'),
        *(json.dumps(json.dumps({"apiKey": KEY})), f"const secret = `{KEY}`;"),
        f'connect("postgresql://me:{KEY}@db/main")',
        *(f"ENV SERVICE_API_KEY {KEY}", f"<password>{KEY}</password>"),
        *(f"<apiKey>\n  {KEY}\n</apiKey>", f"<password><![CDATA[{KEY}]]></password>"),
        *(f'<add key="ApiKey" value="{KEY}"/>', f"<key>API_KEY</key>\n<string>{KEY}</string>"),
        *(f"- name: API_KEY\n  value: {KEY}", f"'password' => '{KEY}'"),
        f'<entry key="db.password">{KEY}</entry>',
        *(f"name,api_key\nsvc,{KEY}\n", f'\ufeff"Access Token";user\r\n"{KEY}";me\r\nshort\r\n'),
        f"Größe,#,API key (prod)\n1,2,{KEY}\n",
        f"id\tpassword\tnote\nZq8x41LmN07pRt55aa\t{KEY}\t\n",
    ],
)
def test_a_key_is_found_where_it_is_written(text):
    assert list(written_keys(text.encode())) == [KEY]


def test_code_and_data_are_not_taken_for_keys():
    text = f"""api_key = getOpenAiApiKeyFromEnvironment; token = settings.oauth2b4token9x.value
    {{"key": "{KEY}", "api_key": "your-api-key-here", "model_key": "gpt-4o-mini-2024-07-18"}}"""
    assert written_keys(text.encode()) == {}
    assert written_keys(f"key,token,tokens\n{KEY},internationalization,12\n".encode()) == {}
    assert written_keys(f"id,secret\n1,Look in {KEY} for it\n".encode()) == {}
    assert written_keys(b"from auth import a, api_key\nprint(a, sha256(b64decode(x1)))\n") == {}
    assert list(pairs_in(f'old key: api_key="{KEY}"')) == [("api_key", KEY)]


@given(st.text(st.characters(codec="utf-8"), max_size=8), st.booleans())
def test_a_secret_is_masked_however_json_escapes_it(odd, is_ascii):
    secret = f"{KEY}{odd}tail"
    inner = json.dumps({"key": secret}, ensure_ascii=is_ascii)
    record = json.dumps([secret, inner], ensure_ascii=False).encode()
    masked = mask_keys(record, [KEY[:9], secret])
    assert len(masked) == len(record) and b"tail" not in masked
    assert set(json.loads(json.loads(masked)[1])["key"]) == {"*"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a/prod.env", f"A={KEY}"),
        ("credentials.json", json.dumps({"k": KEY, "project_id": "my-project-123"})),
        (".netrc", f"machine git.test login me password {KEY}"),
        (".npmrc", f"//packages.test/:_authToken={KEY}"),
        (".pgpass", f"db:5432:main:me:{KEY}"),
        (".git-credentials", f"url=https://me:{KEY}@git.test"),
        ("secrets.json", json.dumps({"api_key": KEY})),
        ("keys/deploy", PEM),
        ("server.pem", PEM),
    ],
)
def test_a_file_of_credentials_is_known_and_may_be_rotated(path, text):
    assert holds_credentials(path, text.encode())
    assert {KEY in each for each in secrets_in_file(path, text.encode())} == {True}
    rotated = text.replace(KEY, "another7key7of7some7length").encode()
    assert blind_digest(path, text.encode()) == blind_digest(path, rotated)


def test_other_files_and_edits_are_not_taken_for_credentials():
    for path in (".env.example", "credentials.py", "id_rsa.pub", "answer_key.json", "ca.pem"):
        assert not holds_credentials(path, KEY.encode(), is_ignored=True), path
    assert not holds_credentials("secret.txt", KEY.encode())
    assert blind_digest("a.env", b"LIMIT=1") != blind_digest("a.env", b"LIMIT=2")


def test_git_keeps_its_remotes_without_their_logins():
    config = f'[remote "o"]\n\turl = https://x:{KEY}@git.test/r\n[http]\n\textraheader = A: {KEY}\n'
    clean = b'[remote "o"]\n\turl = https://git.test/r\n[http]\n'
    assert without_git_credentials("sub/.git/modules/m/config", config.encode()) == clean
    assert without_git_credentials("config", config.encode()) == config.encode()


def test_a_plugins_options_are_noted_without_their_keys():
    table = {"server": {"token": KEY, "url": f"https://h.test/?key={KEY}"}, "key": "answer_v2"}
    server = {"token": "[secret:]", "url": "https://h.test/?key=[secret:]"}
    assert json.loads(marked_table(table)) == table | {"server": server}


def test_a_mark_stands_for_one_word():
    marked = b"use [secret:A] or [secret:B]."
    assert differs_only_in_secrets(marked, b"use ******** or abc.def.")
    for other in (b"use a or b!", b"use two words or b.", b"use  or b.", b"Use a or b."):
        assert not differs_only_in_secrets(marked, other)
