"""Triggers with which a database notes each write to a job or a step that had ended.

A step that is neither in a lane nor open to joining has ended, unless its job has `no_cache`.
"""

ENDED = {"jobs": "OLD.state > 2", "steps": "OLD.lane IS NULL AND OLD.join_key IS NULL"}
_TABLE = "CREATE TABLE ended_twice (id TEXT);"
_NOTE = "BEGIN INSERT INTO ended_twice VALUES (OLD.id);"

SQLITE = _TABLE + "".join(
    f"CREATE TRIGGER audit_{table} AFTER UPDATE ON {table} WHEN {ended} {_NOTE} END;" for table, ended in ENDED.items()
)
POSTGRES = (
    f"{_TABLE} CREATE FUNCTION note_end() RETURNS trigger LANGUAGE plpgsql AS $$ {_NOTE} RETURN NULL; END $$;"
    + "".join(
        f"CREATE TRIGGER note_end AFTER UPDATE ON {table} FOR EACH ROW WHEN ({ended}) EXECUTE FUNCTION note_end();"
        for table, ended in ENDED.items()
    )
)
FINDINGS = "SELECT id FROM ended_twice"
