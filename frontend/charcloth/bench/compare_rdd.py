#!/usr/bin/env python3
"""Time the RDD work on Charcloth and on Spark, and check that their answers agree."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from peers import EXECUTOR_MIB, spark_master

SPARK_SETTINGS = {
    "default": [],
    "kryo": ["spark.serializer=org.apache.spark.serializer.KryoSerializer"],
    "compress": ["spark.rdd.compress=true"],
}
COMMON_SETTINGS = [
    "spark.ui.enabled=false",
    "spark.driver.host=127.0.0.1",
    "spark.ui.showConsoleProgress=false",
    f"spark.executor.memory={EXECUTOR_MIB}m",
]
# These are shown, and left out of the geometric mean of fills, rereads and programs.
APART = ("broadcast", "one job")
BY_HAND = ", by hand"
COMPACT = ", in compact strings"


@dataclass
class Figure:
    value: float
    unit: str
    answer: str


def run(command: list[str]) -> dict[str, Figure]:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, cwd=folder, text=True, capture_output=True, check=False
        )
    lines = re.findall(r"RESULT (.+?) +([\d.]+) (ms|MiB)(?: +(.*))?$", done.stdout, re.MULTILINE)
    if done.returncode or not lines:
        sys.exit(f"{command[0]} failed: {done.stderr[-2000:]}")
    return {name: Figure(float(value), unit, answer) for name, value, unit, answer in lines}


def run_spark(shell: Path, master: str, settings: list[str]) -> dict[str, Figure]:
    command = [str(shell), "--master", master, "--driver-memory", "12g"]
    for setting in COMMON_SETTINGS + settings:
        command += ["--conf", setting]
    return run([*command, "-I", str(Path(__file__).resolve().with_name("rdd.scala"))])


def show(ours: dict[str, Figure], sparks: list[dict[str, Figure]]) -> None:
    print(f"{'':58}{'charcloth':>10}" + "".join(f"{name:>10}" for name in SPARK_SETTINGS) + "  best / ours")
    ratios = {}
    for name, figure in ours.items():
        row = f"{name:53}{figure.unit:>5}{figure.value:10.2f}"
        if BY_HAND in name:
            row += f"  the RDD takes {ours[program(name)].value / figure.value:.2f}x this"
        elif theirs := [spark[program(name)].value for spark in sparks if program(name) in spark]:
            row += "".join(f"{value:10.1f}" for value in theirs) + f"{min(theirs) / figure.value:12.2f}x"
            if figure.unit == "ms" and not name.startswith(APART):
                ratios[name] = min(theirs) / figure.value
        else:
            row += f"  {figure.answer}"
        print(row)
    for label, variant in (("String", ""), ("compact strings", COMPACT)):
        chosen = [ratios.get(name + variant, ratio) for name, ratio in ratios.items() if name == program(name)]
        print(f"geometric mean of {len(chosen)}, users in {label}: {statistics.geometric_mean(chosen):.2f}x")


def program(name: str) -> str:
    """Spark's name for the work, of which ours may be a variant."""
    return name.partition(BY_HAND)[0].removesuffix(COMPACT)


def wrong_answers(ours: dict[str, Figure], spark: dict[str, Figure]) -> list[str]:
    missing = [name for name in spark if name not in ours]
    expected = {name: spark[program(name)].answer for name in ours if program(name) in spark}
    return missing + [name for name, answer in expected.items() if ours[name].answer != answer]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the release build of the example rdd_bench")
    parser.add_argument("spark_shell", type=Path, help="spark-shell, which the package pyspark installs")
    parser.add_argument("--master", default="local", help="or local-cluster[N], for both")
    args = parser.parse_args()
    os.environ["CHARCLOTH_MASTER"] = args.master
    if args.master != "local":  # The three programs cache nothing in serialized form.
        del SPARK_SETTINGS["compress"]
    ours = run([str(args.binary.resolve())])
    sparks = [run_spark(args.spark_shell.resolve(), spark_master(), settings) for settings in SPARK_SETTINGS.values()]
    show(ours, sparks)
    if wrong := wrong_answers(ours, sparks[0]):
        sys.exit(f"wrong answers: {', '.join(wrong)}")
