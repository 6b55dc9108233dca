#!/usr/bin/env python3
"""Write the table of wide.sql, which has 500 columns: wide.py FOLDER [ROWS]"""

import sys
from pathlib import Path

import duckdb

from events import UNIFORM

# A hundred columns of each kind: counts, floats, prices that are mostly null, labels and flags.
KINDS = {
    "n": "floor(u(i, {seed}) * 1000)::INT",
    "x": "u(i, {seed})",
    "price": "CASE WHEN u(i, {seed}) < 0.2 THEN round(u(i, {seed} + 1000) * 100, 2) END",
    "label": "'label ' || floor(pow(u(i, {seed}), 2) * 20)::INT",
    "flag": "u(i, {seed}) < 0.3",
}


def main(folder: str, rows: str = "300000") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    db = duckdb.connect()
    db.execute(UNIFORM)
    columns = [
        f"{value.format(seed=100 * kind + n)} AS {name}{n}"
        for kind, (name, value) in enumerate(KINDS.items())
        for n in range(100)
    ]
    table = db.sql(f"SELECT i AS id, {', '.join(columns)} FROM range($rows) t(i)", params={"rows": int(rows)})
    table.write_parquet(str(Path(folder, "wide.parquet")))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
