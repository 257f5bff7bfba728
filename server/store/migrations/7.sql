-- Until then, one server may be removing the blob's bytes, and no other may write or rely on them.
ALTER TABLE blobs ADD COLUMN removing_until INTEGER NOT NULL DEFAULT 0;

-- `jobs.fingerprint` is unused too, but SQLite would copy every job to drop it.
DROP INDEX jobs_by_fingerprint;
DROP TABLE unindexed_jobs;
