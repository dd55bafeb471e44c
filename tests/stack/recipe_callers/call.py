"""Calls psycopg_condition.py for each line, as test_condition_recipes.py describes."""

import os
import sys
from uuid import UUID

import psycopg
from psycopg_condition import set_status, set_statuses

with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    for line in sys.stdin:
        form, status, *words = line.split()
        ids = [UUID(word) for word in words]
        try:
            if form == "one":
                print(set_status(connection, ids[0], status), flush=True)
            else:
                print(set_statuses(connection, ids, status), flush=True)
        except psycopg.Error as error:
            print("error", error.sqlstate, flush=True)
