-- One row for each log that was ever read.
CREATE TABLE logs (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    -- The same wherever the log's file lies, and whether or not it is compressed.
    name TEXT NOT NULL,
    -- The version of the counting rules that it was counted with.
    rules INTEGER NOT NULL,
    session TEXT NOT NULL,
    project TEXT,
    -- A JSON list, for the folder rules.
    folders TEXT NOT NULL,
    UNIQUE (agent, name)
);

-- The history itself: tokens by quarter hour, log and model.
CREATE TABLE responses (
    quarter INTEGER NOT NULL,
    log INTEGER NOT NULL,
    model TEXT NOT NULL,
    -- A list of `Record`: each response's digest, price class and tokens.
    records BLOB NOT NULL,
    PRIMARY KEY (quarter, log, model)
) WITHOUT ROWID;
CREATE INDEX responses_by_log ON responses (log);

-- How far each existing file has been read. Losing a row only costs the time to read that file again.
CREATE TABLE positions (
    -- A digest of its path.
    file INTEGER PRIMARY KEY,
    log INTEGER NOT NULL,
    rules INTEGER NOT NULL,
    inode INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    has_damage INTEGER NOT NULL,
    bookmark TEXT NOT NULL
);
