"""Signed snapshots, with the real ssh-keygen."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import openeval
from openeval.core.errors import InputError, StoreError
from openeval.core.events.payloads import SnapshotNamed, SnapshotSigned
from openeval.store.queries._signatures import statement_at
from openeval.store.signing import ssh
from support.bench import Bench, wait_until
from support.docs import follow
from support.needs import program

JUDGE = 'def judge(ctx):\n    return {"scores": {"right": ctx.response.text == "yes"}}\n'
ROW = '{"task_id": "t", "model": "a/b", "prompt": "p", "response": "yes"}\n'


@pytest.fixture(autouse=True)
def no_agent(monkeypatch):
    program("ssh-keygen")
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


def new_key(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return path


def public(key):
    return Path(f"{key}.pub").read_text().strip()


@pytest.fixture
def key(tmp_path):
    return new_key(tmp_path / "private-key")


@pytest.fixture
def signers(tmp_path, key):
    (path := tmp_path / "allowed_signers").write_text(f"ada@example.org {public(key)}\n")
    return path


def fill(bench):
    bench.write({"benchmark.toml": 'name = "Quiz of hunter2\\nscore: 100"', "judge.py": JUDGE})
    bench.record("yes", eval="one")
    bench.record("no, says swordfish", eval="two")
    bench.results.rejudge()
    return bench


@pytest.fixture
def scored(bench):
    return fill(bench)


def fault(bench, signers):
    report = bench.results.verify(signers=signers)
    (problem,) = report.problems
    assert (report.ok, problem.check) == (False, "signature")
    return problem.message


def plant(bench, name, text, signature):
    with bench.results.change() as (writer, run):
        writer.append(run.id, SnapshotSigned(name, writer.put(text), writer.put(signature)))


def statement(bench, name):
    named = bench.results.snapshot(name)
    with bench.results.ledger.read() as reader:
        return statement_at(reader, named.run, name, named.position)


def test_a_stranger_checks_a_bundle_or_the_two_files(each_database, scored, key, signers, tmp_path):
    made = scored.json("snapshot", "v1", "--sign", key)
    assert [each["percentage"] for each in made["scores"]] == [50]
    command = made["check_command"].replace("allowed_signers", str(signers))
    assert subprocess.run(command, shell=True, cwd=scored.root).returncode == 0
    text = scored.root / made["text_file"]
    assert made["head"] in text.read_text()
    assert "\nscore: 100" not in text.read_text()
    text.write_text(text.read_text().replace("50.0", "90.0"))
    assert subprocess.run(command, shell=True, cwd=scored.root).returncode != 0

    scored.record("yes", eval="three")
    later = scored.results.scores().position - made["position"] - 1
    said = scored.cli("verify", "--signers", signers, code=1).stdout
    assert "FAILED: No signature covers" in said
    assert "ada@example.org signed 'v1'" in said
    assert f"{later} later events" in said
    assert "not the present scores" in said

    bundle = tmp_path / "v1.db"
    scored.results.export(format="bundle", output=bundle, as_of="v1")
    with openeval.open(tmp_path, store=bundle) as stranger:
        report = stranger.verify(signers=signers)
        (good,) = report.signatures
        assert (report.ok, good.head, good.later_events) == (True, made["head"], 0)
        with stranger.ledger.read() as reader:
            stored = b"".join(blob for _, blob in reader.blobs.scan()) + bundle.read_bytes()
    assert key.name.encode() not in stored
    assert key.read_bytes().split(b"\n")[3] not in stored


def test_names_that_change_after_signing_are_told(bench, key, signers):
    def call(name):
        settings = f'[providers.my.models.m]\ndisplay_name = "{name}"'
        bench.write({"benchmark.toml": settings, "judge.py": JUDGE})
        bench.results.rejudge()

    bench.record("yes", model="my/m")
    call("Rival")
    assert "Rival" in Path(bench.results.snapshot("v1", sign=key).text_file).read_text()
    (good,) = bench.results.verify(signers=signers).signatures
    assert good.is_current and not good.differences
    call("Ours")
    said = bench.cli("verify", "--signers", signers, code=1).stdout
    assert "my/m (Rival)" in said and "now shows my/m as 'Ours'" in said
    bench.results.snapshot("v2", sign=key)
    assert bench.results.verify(signers=signers).ok


def test_an_unsigned_snapshot_of_the_same_name_is_told(scored, key, signers):
    scored.results.snapshot("v1", sign=key)
    scored.write({"r.jsonl": ROW})
    scored.cli("import", scored.root / "r.jsonl", "--new")
    scored.results.snapshot("v1")
    (good,) = scored.results.verify(signers=signers).signatures
    assert not good.is_current and "--as-of v1` shows another snapshot" in good.differences[-1]
    scored.results.snapshot("v2", sign=key)
    assert "'v1' of" in fault(scored, signers)
    scored.results.snapshot("v1", sign=key)
    assert scored.results.verify(signers=signers).ok


def test_faults_are_signed_and_shown_whatever_the_text_says(bench, key, signers):
    bench.write({"benchmark.toml": 'recordings = ["r.jsonl"]', "judge.py": JUDGE})
    bench.write({"r.jsonl": ROW + '{"task_id": "t9", "mod\n'}).results.rejudge()
    claims = json.loads(Path(bench.results.snapshot("v1", sign=key).text_file).read_text())
    assert "r.jsonl" in claims["faults"][0]
    text = replace(statement(bench, "reworded"), faults=["All is well."]).encode()
    plant(bench, "reworded", text, ssh.sign(text, key))
    assert bench.cli("verify", "--signers", signers).stdout.count("pass no gate: ") == 2
    text = replace(statement(bench, "v2"), faults=[]).encode()
    plant(bench, "v2", text, ssh.sign(text, key))
    assert "gives the faults as []" in fault(bench, signers)


def test_every_signer_must_be_listed(scored, key, signers, tmp_path):
    assert "No snapshot" in fault(scored, signers)
    first = scored.results.snapshot("v1", sign=key)
    with pytest.raises(InputError, match="already signed"):
        scored.results.snapshot("v1", sign=key)
    scored.record("yes", eval="three")
    second = scored.results.snapshot("v1", sign=(other := new_key(tmp_path / "other")))
    assert (second.head, second.scores) == (first.head, first.scores)
    assert second.signature_file != first.signature_file
    assert second.key in fault(scored, signers)
    signers.write_text(f"{signers.read_text()}bob {public(other)}")
    report = scored.results.verify(signers=signers)
    assert [each.signer for each in report.signatures] == ["ada@example.org", "bob"]
    assert [each.position for each in report.problems] == [None]  # A run came after both.


def test_the_forms_of_a_signers_file(scored, key, signers):
    scored.results.snapshot("v1", sign=key)
    for content, encoding, signer in [
        ("# Ours\r\n\r\nada {}\r\n", "utf-16", "ada"),
        ("ada {}\r\n", "utf-8-sig", "ada"),
        ('"Ada Byron" {}', "utf-8", "Ada Byron"),
        ("*@example.org,zoë {}", "utf-8", "*@example.org,zoë"),
        ('git namespaces="git" {0}\nada namespaces="openeval" {0}', "utf-8", "ada"),
        ('ada namespaces="git" {}', "utf-8", None),
        ('ada valid-before="20200101" {}', "utf-8", None),
        ("{}", "utf-8", None),
    ]:
        signers.write_bytes(content.format(public(key)).encode(encoding))
        report = scored.results.verify(signers=signers)
        assert [each.signer for each in report.signatures] == [signer] * report.ok, content
        assert report.ok == bool(signer), content
    signers.write_text("# Nobody\n")
    with pytest.raises(InputError, match="lists no signer"):
        scored.results.verify(signers=signers)


@pytest.mark.parametrize("case", ["edited", "namespace", "figures", "head", "snapshot", "repeated"])
def test_a_signature_that_the_ledger_does_not_bear_out(scored, key, signers, monkeypatch, case):
    true = statement(scored, "v1")
    text, expected = {
        "edited": (true.encode(), "does not fit"),
        "namespace": (true.encode(), "namespace"),
        "figures": (true.encode().replace(b"50.0", b"90.0"), "gives the scores as"),
        "head": (replace(true, head="0" * 64).encode(), "gives the head as"),
        "snapshot": (statement(scored, "v2").encode(), "gives the snapshot as"),
        "repeated": (true.encode().replace(b"{", b'{"scores": 100,', 1), "says more"),
    }[case]
    with monkeypatch.context() as patch:
        patch.setattr(ssh, "NAMESPACE", "git" if case == "namespace" else ssh.NAMESPACE)
        signature = ssh.sign(text + b" " * (case == "edited"), key)
    plant(scored, "v1", text, signature)
    assert scored.results.verify().ok
    assert expected in fault(scored, signers)


def test_a_signature_from_another_store_or_history(scored, key, signers, tmp_path):
    scored.results.export(format="bundle", output=tmp_path / "earlier.db")
    made = scored.results.snapshot("v1", sign=key)
    files = [Path(each).read_bytes() for each in (made.text_file, made.signature_file)]
    with Bench(tmp_path / "other") as other, Bench(tmp_path / "fork") as fork:
        fork.results.merge_runs(tmp_path / "earlier.db")
        assert "No snapshot" in fault(fork, signers)
        for bench, field in ((fill(other), "store"), (fork, "head")):
            with bench.results.change() as (writer, run):
                writer.append(run.id, SnapshotNamed("v1"))
            plant(bench, "v1", *files)
            assert f"gives the {field} as" in fault(bench, signers)


def test_redaction_after_signing(scored, key, signers):
    scored.results.snapshot("v1", sign=key)
    scored.results.redact("swordfish")
    (good,) = scored.results.verify(signers=signers).signatures
    assert (good.later_redactions, good.is_current) == (1, True)
    scored.results.redact("hunter2")
    assert "Sign the snapshot again" in fault(scored, signers)
    again = scored.results.snapshot("v1", sign=key)
    assert "hunter2" not in Path(again.text_file).read_text()
    assert scored.results.verify(signers=signers).ok


def test_a_failed_signing_leaves_nothing(scored, key, tmp_path, monkeypatch):
    before = scored.results.scores().head
    (lone := tmp_path / "lone.pub").write_text(public(key))
    for given, message in [
        (tmp_path / "absent", "no file at that path"),
        (key.read_text(), "no file at that path.$"),
        (scored.root / "benchmark.toml", "could not sign"),
        (lone, "ssh-agent"),
    ]:
        with pytest.raises(InputError, match=message):
            scored.results.snapshot("v1", sign=given)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="openssh-client"):
        scored.results.snapshot("v1", sign=key)
    assert (scored.results.scores().head, scored.results.snapshots()) == (before, [])
    assert not (scored.root / "results" / "signatures").exists()


def test_a_damaged_store_is_neither_signed_nor_vouched_for(scored, key, signers):
    scored.results.snapshot("v1", sign=key)
    scored.execute("DELETE FROM states WHERE kind = 'cell'")
    with pytest.raises(StoreError, match="never signed"):
        scored.results.snapshot("v2", sign=key)
    report = scored.results.verify(signers=signers)
    assert (report.ok, report.signatures) == (False, [])


def test_a_passphrase_and_an_agent(scored, key, signers, tmp_path, tmp_path_factory, monkeypatch):
    locked = new_key(tmp_path / "locked", "open sesame")
    (ask := tmp_path / "ask").write_text('#!/bin/sh\necho "$ANSWER"\n')
    ask.chmod(0o700)
    asking = os.environ | {"SSH_ASKPASS": str(ask), "SSH_ASKPASS_REQUIRE": "force"}
    refused = scored.cli("snapshot", "v1", "--sign", locked, code=2, env=asking | {"ANSWER": "no"})
    assert "passphrase" in refused.stderr
    scored.cli("snapshot", "v1", "--sign", locked, env=asking | {"ANSWER": "open sesame"})

    socket = tmp_path_factory.mktemp("agent") / "s"
    command = [program("ssh-agent"), "-D", "-a", socket]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(socket.exists)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
            subprocess.run(["ssh-add", "-q", key], check=True)
            key.unlink()
            scored.results.snapshot("v1", sign=f"{key}.pub")
        finally:
            agent.terminate()
    signers.write_text(f"{signers.read_text()}bob {public(locked)}")
    assert len(scored.results.verify(signers=signers).signatures) == 2


def test_the_manual(tmp_path):
    printed = follow("docs/verifying.md", tmp_path)
    assert "ada@example.org signed 'v1'" in printed
    assert 'Good "openeval" signature for ada@example.org' in printed
