# Copy this to .github/workflows/, in a repository that has the evals.sh of docs/ci.md.
name: evals
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: evals-${{ github.ref }}    # runs on main take turns, so each starts from the last

jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$OPENEVAL_SOURCE"
        env:    # not a repository variable, which a fork would not get
          OPENEVAL_SOURCE: git+https://example.com/team/openeval-ledger.git

      - name: Install the sandbox    # only for agents and verifications
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - name: Restore main's store
        uses: actions/cache/restore@v6
        with:
          path: main.bundle
          key: openeval-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: openeval-

      - name: Run what changed, and gate on a drop
        run: sh evals.sh
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - name: Report
        id: report
        if: ${{ !cancelled() }}
        run: |
          mv reports/next.bundle main.bundle
          cat reports/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.report.outcome == 'success' }}
        with:
          name: eval-reports
          path: reports

      - name: Save main's store
        if: ${{ !cancelled() && steps.report.outcome == 'success' && github.event_name == 'push' }}
        uses: actions/cache/save@v6
        with:
          path: main.bundle
          key: openeval-${{ github.run_id }}-${{ github.run_attempt }}
