-- What the compiler predicted for each binary, and what a device then measured. `measured` is when, or 0.
CREATE TABLE estimates (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  soc TEXT NOT NULL,
  made INTEGER NOT NULL,
  measured INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (project, sha256, soc)
) STRICT, WITHOUT ROWID;
CREATE INDEX estimates_by_measurement ON estimates (project, soc, measured);
