-- What became of staged failures. The failures themselves are attempts: see views/staging.sql.
CREATE TABLE data.stage_marks (
    stage_id VARCHAR NOT NULL,
    marked_at TIMESTAMP NOT NULL,
    mark VARCHAR NOT NULL,  -- dropped, expired, unstaged, promoted or verified
    verified_by VARCHAR  -- the run that classified it again
);
