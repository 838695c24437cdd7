from support.docs import follow


def test_the_page_on_reports(tmp_path):
    assert "my/new is better than my/old on these evals, by 58.3 points." in follow(
        "docs/reports.md", tmp_path
    )
    assert (tmp_path / "totals.png").read_bytes().startswith(b"\x89PNG")
    assert "What is 11 + 11?" in (tmp_path / "report.html").read_text()


def test_the_ci_script_starts_from_mains_store_and_gates_on_a_drop(tmp_path):
    printed = follow("docs/ci.md", tmp_path, TMPDIR=str(tmp_path))
    assert "The gate failed." in printed
    assert "| example/careful | 100.0% | 50.0% | -50.0 | case or judge edited -50.0 |" in printed
    assert not (tmp_path / "my-benchmark" / "results").exists()
