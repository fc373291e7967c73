-- Tables live in `data` and may change with a migration. The views in `main` are the contract.
-- There are no keys or indexes: they slow bulk writes, and writers remove duplicates by join.
-- Times are UTC.
CREATE SCHEMA data;

CREATE TABLE data.migrations (
    version INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    ciagent_version VARCHAR NOT NULL
);
