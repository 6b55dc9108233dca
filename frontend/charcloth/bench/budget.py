#!/usr/bin/env python3
"""Check the targets for data larger than memory: right answers, peak memory and speed. Linux only."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import Report, measure, run_peer

MIB = 1 << 20
EXPLORE = Path(__file__).with_name("explore.sql")
Check = tuple[str, bool]


def under_time(program: str, peak: Path) -> list[str]:
    """The program, under GNU time, which writes its peak resident KiB to a file."""
    return ["time", "--format=%M", f"--output={peak}", program]


def within_bound(name: str, peak: Path, budget_mib: int) -> Check:
    megabytes, bound = int(peak.read_text()) * 1024 / 1e6, 1.3 * budget_mib * MIB / 1e6 + 150
    return f"{name}: peak memory {megabytes:.0f} MB, bound {bound:.0f} MB", megabytes < bound


def faster(name: str, ours: Report, other: str, theirs: Report, target: float) -> Check:
    ratio = theirs[EXPLORE.stem]["geomean_ms"] / ours[EXPLORE.stem]["geomean_ms"]
    return f"{name}: {ratio:.2f}x the speed of {other}, target {target}x", ratio >= target


def check_tables(binary: str, folder: Path, budget_mib: int, peak: Path) -> list[Check]:
    tables = {path.stem: path for path in sorted(folder.glob("*.parquet"))}
    program, memory = under_time(binary, peak), ["--memory", f"{budget_mib}m"]
    others = {
        "MEMORY_AND_DISK": ("DataFusion on Parquet", run_peer("datafusion-parquet", folder, [EXPLORE]), 3),
        "MEMORY_ONLY": ("no cache", measure(program, tables, [EXPLORE], memory, cache=False), 1),
    }
    checks = []
    for level, other in others.items():
        flags = [*memory, "--conf", f"spark.sql.defaultCacheStorageLevel={level}"]
        ours = measure(program, tables, [EXPLORE], flags, cache=True)
        print(level, json.dumps(ours))
        checks.append((f"{level}: wrong answers {ours['wrong']}", not ours["wrong"]))
        checks += [within_bound(level, peak, budget_mib), faster(level, ours, *other)]
    # A median would hide the queries that store evicted blocks again.
    total, uncached = ours["total_ms"], others["MEMORY_ONLY"][1]["total_ms"]
    return [*checks, (f"MEMORY_ONLY: all runs take {total:.0f} ms, and {uncached:.0f} uncached", total <= uncached)]


def check_rdd(rdd_bench: str, peak: Path) -> Check:
    command = [*under_time(rdd_bench, peak), "ten budgets"]
    output = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout
    print(output, end="")
    return within_bound("an RDD of ten budgets", peak, int(re.findall(r"budget (\d+) MiB", output)[0]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("folder", type=Path, help="holds TPC-H as one NAME.parquet for each table")
    parser.add_argument("--budget", type=int, default=512, help="in MiB")
    parser.add_argument("--rdd-bench", help="the example of that name, to check an RDD too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peak = Path(scratch, "peak")
        checks = check_tables(args.binary, args.folder, args.budget, peak)
        checks += [check_rdd(args.rdd_bench, peak)] if args.rdd_bench else []
    for text, is_met in checks:
        print("met   " if is_met else "MISSED", text)
    sys.exit(not all(is_met for _, is_met in checks))
