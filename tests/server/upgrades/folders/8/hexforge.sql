BEGIN TRANSACTION;
CREATE TABLE admin_log (
  number INTEGER PRIMARY KEY,
  acted INTEGER NOT NULL,
  actor TEXT NOT NULL,
  token_id TEXT NOT NULL,
  action TEXT NOT NULL,
  detail TEXT NOT NULL
) STRICT;
INSERT INTO "admin_log" VALUES(1,1798771416616377,'server','','token.create','5e0b343219ae7f99: the first worker token, written to worker.toml');
INSERT INTO "admin_log" VALUES(2,1798771416620887,'server','','token.create','9c307492efbcc7c5: the first admin token, written to client.toml');
CREATE TABLE baselines (
  project TEXT NOT NULL,
  name TEXT NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (project, name)
) STRICT;
CREATE TABLE batch_entries (
  batch_id TEXT NOT NULL,
  place INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (batch_id, place)
) STRICT;
CREATE TABLE batches (
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,
  suite TEXT NOT NULL,
  request_id TEXT,
  -- These two are NULL once the batch has ended.
  live INTEGER,
  deadline INTEGER,
  record BLOB NOT NULL
) STRICT;
CREATE TABLE blob_total (size INTEGER NOT NULL) STRICT;
INSERT INTO "blob_total" VALUES(104);
CREATE TABLE blobs (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  size INTEGER NOT NULL,
  used INTEGER NOT NULL,
  -- 1 once an upload has finished, so that `check` can tell a blob that was lost from one that never came.
  stored INTEGER NOT NULL DEFAULT 0, removing_until INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (project, sha256)
) STRICT, WITHOUT ROWID;
INSERT INTO "blobs" VALUES('default','e6531a52600a648eb001917993bac013a3335a0e0af3a5034d80fb101d546178',104,1798771416827722,1,0);
CREATE TABLE cause_days (
  project TEXT NOT NULL,
  day INTEGER NOT NULL,
  cause TEXT NOT NULL,
  jobs INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (project, day, cause)
) STRICT;
CREATE TABLE cells (
  seq INTEGER PRIMARY KEY,
  batch_id TEXT NOT NULL,
  place INTEGER NOT NULL,
  track INTEGER NOT NULL,
  -- 1 while it needs a job, 2 while `job_id` works for it, and NULL once it has ended.
  stage INTEGER,
  job_id TEXT,
  -- A batch that ends sets these two for all its waiting cells at once, so they overrule the record.
  outcome INTEGER NOT NULL,
  verdict INTEGER NOT NULL,
  -- The batch's, when the cell last changed.
  version INTEGER NOT NULL,
  -- A digest of the project and the names of the suite, model, SoC and precision. Set once its own job has ended.
  history TEXT,
  record BLOB NOT NULL
) STRICT;
CREATE TABLE devices (
  farm TEXT NOT NULL,
  serial TEXT NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (farm, serial)
) STRICT;
CREATE TABLE estimates (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  soc TEXT NOT NULL,
  made INTEGER NOT NULL,
  measured INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (project, sha256, soc)
) STRICT, WITHOUT ROWID;
CREATE TABLE installation (swept INTEGER NOT NULL, mark TEXT NOT NULL) STRICT;
INSERT INTO "installation" VALUES(1798771416599880,'');
CREATE TABLE job_days (
  project TEXT NOT NULL,
  day INTEGER NOT NULL,
  succeeded INTEGER NOT NULL,
  failed INTEGER NOT NULL,
  cancelled INTEGER NOT NULL,
  hits INTEGER NOT NULL,
  misses INTEGER NOT NULL,
  saved INTEGER NOT NULL,
  PRIMARY KEY (project, day)
) STRICT, WITHOUT ROWID;
INSERT INTO "job_days" VALUES('default',20819,0,0,1,0,0,0);
CREATE TABLE job_tags (
  project TEXT NOT NULL,
  tag TEXT NOT NULL,
  job_seq INTEGER NOT NULL,
  PRIMARY KEY (project, tag, job_seq)
) STRICT, WITHOUT ROWID;
INSERT INTO "job_tags" VALUES('default','label fate=cancelled',1);
INSERT INTO "job_tags" VALUES('default','soc SM8550',1);
INSERT INTO "job_tags" VALUES('default','submitter ci',1);
INSERT INTO "job_tags" VALUES('default','label fate=waiting',2);
INSERT INTO "job_tags" VALUES('default','soc SM8650',2);
INSERT INTO "job_tags" VALUES('default','submitter ci',2);
CREATE TABLE job_words (
  job_seq INTEGER NOT NULL,
  word BLOB NOT NULL,
  project TEXT NOT NULL,
  PRIMARY KEY (job_seq, word)
) STRICT, WITHOUT ROWID;
INSERT INTO "job_words" VALUES(2,X'313564613832663736323662','default');
INSERT INTO "job_words" VALUES(1,X'386437316231336235323732','default');
INSERT INTO "job_words" VALUES(1,X'63616E63656C6C6564','default');
INSERT INTO "job_words" VALUES(1,X'6369','default');
INSERT INTO "job_words" VALUES(2,X'6369','default');
INSERT INTO "job_words" VALUES(1,X'66617465','default');
INSERT INTO "job_words" VALUES(2,X'66617465','default');
INSERT INTO "job_words" VALUES(1,X'6D6F64656C','default');
INSERT INTO "job_words" VALUES(2,X'6D6F64656C','default');
INSERT INTO "job_words" VALUES(1,X'6F6E6E78','default');
INSERT INTO "job_words" VALUES(2,X'6F6E6E78','default');
INSERT INTO "job_words" VALUES(1,X'736D38353530','default');
INSERT INTO "job_words" VALUES(2,X'736D38363530','default');
INSERT INTO "job_words" VALUES(2,X'77616974696E67','default');
CREATE TABLE jobs (
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,
  request_id TEXT,
  state INTEGER NOT NULL,
  -- These three are NULL once the job has ended.
  deadline INTEGER,
  fingerprint TEXT,
  blocker INTEGER,
  record BLOB NOT NULL
) STRICT;
INSERT INTO "jobs" VALUES(1,'8d71b13b5272','default','b0a3cf8b896e98fa03d0d8c9b66aef74',5,NULL,NULL,NULL,X'0AD0010A670A5B0A07666F727761726412500A0A6D6F64656C2E6F6E6E7812406536353331613532363030613634386562303031393137393933626163303133613333333561306530616633613530333464383066623130316435343631373818681206534D383535301A00320263693A110A0466617465120963616E63656C6C6564A2010C386437316231336235323732A80105B00102BA010C08D8A5DCD90610C7E4D1E302C2010C08D8A5DCD906109898D88A03D2011A0A06534D3835353010057A0E6D6F64656C5F6374782E6F6E6E78120764656661756C741A40383530653734313633613931646163643265643530333235343731346261643037366561663865653732666362393963336334363530393531616666333939342A6E0A5A08021240646535623363376436653661616134396561343163323838346433373639363539663135666563313032666666383765656431656561383738633261363937391A100A01781207666C6F617433321A0201045008581112100A01781207666C6F617433321A020104');
INSERT INTO "jobs" VALUES(2,'15da82f7626b','default','d8fdba40898b8360a6c7e534b56c91e3',1,NULL,NULL,1,X'0AC1010A690A5B0A07666F727761726412500A0A6D6F64656C2E6F6E6E7812406536353331613532363030613634386562303031393137393933626163303133613333333561306530616633613530333464383066623130316435343631373818681206534D383635301A003200320263693A0F0A0466617465120777616974696E67A2010C313564613832663736323662A80101B00101BA010C08D8A5DCD90610C19AA7AF03D2011A0A06534D3836353010017A0E6D6F64656C5F6374782E6F6E6E78120764656661756C741A40623061303930653337633661356238343530636334626264323566633365303833353863333362613165363465373130366232306136326262653064643136612A6E0A5A08021240646535623363376436653661616134396561343163323838346433373639363539663135666563313032666666383765656431656561383738633261363937391A100A01781207666C6F617433321A0201045008581112100A01781207666C6F617433321A020104');
CREATE TABLE kept_inputs (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  worker_id TEXT NOT NULL,
  given INTEGER NOT NULL,
  PRIMARY KEY (project, sha256, worker_id)
) STRICT, WITHOUT ROWID;
CREATE TABLE known_good (
  project TEXT NOT NULL,
  soc TEXT NOT NULL,
  emulated INTEGER NOT NULL,
  step_id TEXT NOT NULL,
  PRIMARY KEY (project, soc, emulated)
) STRICT, WITHOUT ROWID;
CREATE TABLE lanes (
  id TEXT PRIMARY KEY,
  record BLOB NOT NULL
) STRICT;
CREATE TABLE leases (
  id TEXT PRIMARY KEY,
  -- NULL once the lease has ended.
  expires INTEGER,
  record BLOB NOT NULL
, holder TEXT NOT NULL DEFAULT '') STRICT;
CREATE TABLE logs (
  step_id TEXT NOT NULL,
  -- The offset just past this piece.
  until INTEGER NOT NULL,
  data BLOB NOT NULL,
  PRIMARY KEY (step_id, until)
) STRICT;
CREATE TABLE models (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  reader_version INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (project, sha256, reader_version)
) STRICT;
INSERT INTO "models" VALUES('default','e6531a52600a648eb001917993bac013a3335a0e0af3a5034d80fb101d546178',2,X'08021240646535623363376436653661616134396561343163323838346433373639363539663135666563313032666666383765656431656561383738633261363937391A100A01781207666C6F617433321A02010450085811');
CREATE TABLE pins (
  project TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  holder TEXT NOT NULL,
  PRIMARY KEY (project, sha256, holder)
) STRICT, WITHOUT ROWID;
INSERT INTO "pins" VALUES('default','e6531a52600a648eb001917993bac013a3335a0e0af3a5034d80fb101d546178','15da82f7626b');
CREATE TABLE projects (
  name TEXT PRIMARY KEY,
  -- NULL for the one that every installation has.
  created INTEGER
) STRICT;
INSERT INTO "projects" VALUES('default',NULL);
CREATE TABLE results (
  project TEXT NOT NULL,
  key TEXT NOT NULL,
  step_id TEXT NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (project, key)
) STRICT;
CREATE TABLE sessions (
  sha256 TEXT PRIMARY KEY,
  kind INTEGER NOT NULL,
  expires INTEGER NOT NULL,
  sealed_token BLOB NOT NULL
) STRICT;
CREATE TABLE shares (
  project TEXT NOT NULL,
  submitter TEXT NOT NULL,
  turn INTEGER NOT NULL,
  PRIMARY KEY (project, submitter)
) STRICT, WITHOUT ROWID;
CREATE TABLE steps (
  seq INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,
  -- Set while the step is live and others may join it.
  join_key TEXT,
  -- Set while the step is queued.
  lane TEXT,
  record BLOB NOT NULL
) STRICT;
CREATE TABLE tokens (
  sha256 TEXT PRIMARY KEY,
  project TEXT NOT NULL,
  role TEXT NOT NULL,
  name TEXT NOT NULL,
  created INTEGER NOT NULL
, expires INTEGER, revoked INTEGER) STRICT;
INSERT INTO "tokens" VALUES('5e0b343219ae7f99de9e4dc7ae2990eb4cfab071cf40abdbd8e4db5419230955','default','worker','worker',1798771416616377,NULL,NULL);
INSERT INTO "tokens" VALUES('357ec60acf1267fa7be08a368768f9964cf49c524025558a787cb59fbb4a003f','default','admin','admin',1798771416620887,NULL,NULL);
CREATE TABLE toolchains (
  name TEXT PRIMARY KEY,
  is_default INTEGER NOT NULL,
  record BLOB NOT NULL
) STRICT;
CREATE TABLE waiters (
  step_id TEXT NOT NULL,
  job_id TEXT NOT NULL,
  priority INTEGER NOT NULL,
  PRIMARY KEY (step_id, job_id)
) STRICT, WITHOUT ROWID;
CREATE TABLE workers (
  id TEXT PRIMARY KEY,
  name TEXT NOT NULL,
  -- 'live', 'gone' or 'replaced'.
  presence TEXT NOT NULL,
  seen INTEGER NOT NULL,
  record BLOB NOT NULL
) STRICT;
CREATE INDEX blobs_by_use ON blobs (used);
CREATE INDEX pins_by_holder ON pins (holder);
CREATE INDEX results_by_step ON results (step_id);
CREATE UNIQUE INDEX jobs_by_request ON jobs (project, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX jobs_by_project ON jobs (project, seq);
CREATE INDEX jobs_by_state ON jobs (project, state, seq);
CREATE INDEX jobs_by_deadline ON jobs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX jobs_by_blocker ON jobs (blocker) WHERE blocker IS NOT NULL;
CREATE INDEX job_tags_by_job ON job_tags (job_seq);
CREATE UNIQUE INDEX steps_by_key ON steps (project, join_key) WHERE join_key IS NOT NULL;
CREATE INDEX steps_by_lane ON steps (lane, seq) WHERE lane IS NOT NULL;
CREATE INDEX leases_by_expiry ON leases (expires) WHERE expires IS NOT NULL;
CREATE UNIQUE INDEX batches_by_request ON batches (project, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX batches_by_project ON batches (project, seq);
CREATE INDEX batches_by_suite ON batches (project, suite, seq);
CREATE INDEX batches_by_life ON batches (live, seq) WHERE live IS NOT NULL;
CREATE INDEX batches_by_deadline ON batches (deadline) WHERE deadline IS NOT NULL;
CREATE UNIQUE INDEX cells_by_place ON cells (batch_id, place);
CREATE INDEX cells_by_stage ON cells (batch_id, stage, track, place) WHERE stage IS NOT NULL;
CREATE INDEX cells_by_history ON cells (history, seq) WHERE history IS NOT NULL;
CREATE INDEX sessions_by_expiry ON sessions (expires);
CREATE INDEX job_words_by_word ON job_words (project, word, job_seq);
CREATE INDEX kept_inputs_by_worker ON kept_inputs (worker_id, given);
CREATE INDEX estimates_by_measurement ON estimates (project, soc, measured);
COMMIT;
PRAGMA user_version = 8;
