#!/usr/bin/env python3
"""Time what the cache adds to every query: checking files, and matching among many entries."""

import argparse
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

RUNS = 200
ENTRIES = 1000


def median_ms(binary: str, table: Path, setup: list[str], query: str) -> float:
    script = "".join(f"{sql};\n" for sql in setup + [query] * RUNS)
    command = [binary, "sql", "--format", "csv", "--timing", "--table", f"t={table}"]
    done = subprocess.run(command, input=script, text=True, capture_output=True, check=True)
    return statistics.median(map(float, re.findall(r"^time: ([\d.]+) ms", done.stderr, re.MULTILINE)[-RUNS:]))


def freshness(binary: str, name: str, table: Path) -> None:
    always, watch, never = (
        median_ms(
            binary, table, [f"SET charcloth.cache.revalidate = '{when}'", "CACHE TABLE t"], "SELECT max(a) FROM t"
        )
        for when in ("always", "watch", "never")
    )
    print(f"checking {name}: {always - never:.3f} ms, or {watch - never:.3f} if watched, on top of {never:.3f}")


def matching(binary: str, table: Path) -> None:
    caches = [f"CACHE TABLE v{n} AS SELECT a, b FROM t WHERE a > {n}" for n in range(ENTRIES)]
    queries = {
        "an equal plan": "SELECT * FROM v500",
        "a narrower query": f"SELECT sum(b) FROM t WHERE a > {ENTRIES} AND b < 5",
        "a join of two entries": "SELECT count(*) FROM v500 JOIN v501 USING (a)",
        "a miss": "SELECT sum(b) FROM t WHERE a < 5",
    }
    for name, query in queries.items():
        many, few = (median_ms(binary, table, setup, query) for setup in (caches, caches[500:502]))
        print(f"{name}, planned and run: {many:.3f} ms among {ENTRIES} entries, {few:.3f} among 2")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = Path(scratch, "one.csv"), Path(scratch, "many")
        file.write_text("a,b\n" + "".join(f"{n},{n % 7}\n" for n in range(ENTRIES + 100)))
        folder.mkdir()
        for n in range(1000):
            (folder / f"part-{n}.csv").write_text(f"a,b\n{n},{n}\n")
        freshness(binary, "one file", file)
        freshness(binary, "1000 files", folder)
        matching(binary, file)
