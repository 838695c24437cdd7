import pytest

from openeval.core.benchmark.documents import unread_documents


@pytest.mark.parametrize(
    ("files", "unread"),
    [
        ({"judge.py": '"""See README.md."""\nopen("key.txt")'}, {"README.md", "notes_1.txt"}),
        ({"judge.py": 'open(f"notes_{n}.txt")'}, {"README.md"}),
        ({"judge.py": "", "cases.csv": "id,file\n1,README.md"}, {"notes_1.txt"}),
        ({"judge.py": "", "helper.py": "from subprocess import run"}, set()),
        ({"judge.py": 'HERE.glob("*.md")'}, set()),
        ({"judge.ts": ""}, set()),
    ],
)
def test_a_document_is_unread_if_nothing_leads_to_it(files, unread):
    files = files | dict.fromkeys(["README.md", "notes_1.txt", "notes.json", "key.txt"], "")
    assert unread_documents(next(iter(files)), files, lambda path: files[path].encode()) == unread
