-- The large files that each live worker was last given, or made for a later step. It may have dropped them since.
CREATE TABLE kept_inputs (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  worker_id TEXT NOT NULL,
  given INTEGER NOT NULL,
  PRIMARY KEY (project, sha256, worker_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX kept_inputs_by_worker ON kept_inputs (worker_id, given);
