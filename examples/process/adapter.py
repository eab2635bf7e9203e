"""Answers Weevil's calls from a SQLite table: a line of JSON in, a line out."""
import json
import sqlite3
import sys

STATEMENTS = {
    "put": "replace into elements values (:key, :value) returning null",
    "get": "select value from elements where key = :key",
    "delete": "delete from elements where key = :key returning null",
    "scan": "select value from elements where key >= :key order by key limit :count",
}

db = sqlite3.connect(":memory:", isolation_level=None)
db.execute("create table elements (key text primary key, value text)")

for line in sys.stdin:
    call = json.loads(line)
    try:
        rows = db.execute(STATEMENTS[call["action"]], call["args"]).fetchall()
        answer = {"outcome": "ok", "value": rows[0][0]} if rows else {"outcome": "missing"}
    except (KeyError, sqlite3.Error) as error:
        answer = {"outcome": "error", "detail": repr(error)}
    print(json.dumps({"id": call["id"], **answer}), flush=True)
