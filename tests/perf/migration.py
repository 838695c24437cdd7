"""Memory and CPU time of `migrate` as a store grows: python tests/perf/migration.py

Each store repeats the schema 5 sample, and has a snapshot of everything that it selects.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.openeval_stores import measure_migration

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sizes", nargs="*", type=int, default=[1000, 10_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            megabytes, seconds = measure_migration(Path(folder), size)
        each = 1000 * seconds / size
        print(f"{size:,} eval runs: {megabytes:.0f} MB, {seconds:.1f} CPU s, {each:.1f} ms each")
