#!/usr/bin/env python3
"""Write the tables of events.sql: events.py FOLDER [ROWS [FILES]]

They are unlike TPC-H: timestamps, floats, many nulls, skewed keys, long strings and nested columns.
With FILES, the events are a folder of that many.
"""

import math
import sys
from pathlib import Path

import duckdb
from pyarrow import parquet

# A number in [0, 1) that depends only on the row and the seed.
UNIFORM = "CREATE MACRO u(i, seed) AS hash(hash(i) // 32 + seed) % 1000000007 / 1000000007"
EVENTS = """
SELECT
    TIMESTAMP '2026-01-01' + to_milliseconds((i * 7776000000 // $rows)::BIGINT) AS ts,
    floor(pow(u(i, 1), 3) * $users)::BIGINT AS user_id,
    ['view', 'click', 'search', 'cart', 'buy'][1 + floor(pow(u(i, 2), 3) * 5)::INT] AS kind,
    'country ' || floor(pow(u(i, 3), 4) * 150)::INT AS country,
    'https://shop.example/' || ['books', 'games', 'garden', 'tools'][1 + (i * 7 % 4)::INT]
        || '/item-' || floor(pow(u(i, 4), 2) * 500000)::INT || '?from=newsletter-' || i % 97 AS url,
    md5((i // 6)::VARCHAR) AS session,
    -100 * ln(1 - u(i, 5)) AS latency,
    CASE WHEN u(i, 6) < 0.1 THEN round(u(i, 7) * 500, 2) END AS amount,
    CASE WHEN u(i, 8) < 0.02 THEN 'error ' || floor(u(i, 9) * 30)::INT END AS error,
    u(i, 10) < 0.6 AS mobile,
    {'width': 320 * (1 + i % 6), 'height': 240 * (1 + i % 5)} AS screen,
    range(i % 4) AS tags
FROM range($rows) t(i)
"""
USERS = """
SELECT i AS user_id, 'user' || i || '@mail.example' AS email, (18 + u(i, 1) * 60)::INT AS age,
    ['free', 'plus', 'team'][1 + floor(pow(u(i, 2), 6) * 3)::INT] AS plan
FROM range($users) t(i)
"""


def main(folder: str, rows: str = "5000000", files: str = "1") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    db = duckdb.connect()
    db.execute(UNIFORM)
    users = max(int(rows) // 25, 1)
    events = db.sql(EVENTS, params={"rows": int(rows), "users": users})
    path = Path(folder, "events.parquet")
    if int(files) == 1:
        events.write_parquet(str(path))
    else:
        path.mkdir(exist_ok=True)
        table, each = events.to_arrow_table(), math.ceil(int(rows) / int(files))
        for file in range(int(files)):
            parquet.write_table(table.slice(file * each, each), path / f"part-{file:05}.parquet")
    db.sql(USERS, params={"users": users}).write_parquet(str(Path(folder, "users.parquet")))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
