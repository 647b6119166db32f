-- An agent's own instance of a server has a list of its own. The shared instance's agent is ''.
ALTER TABLE catalogues RENAME TO old_catalogues;
CREATE TABLE catalogues (
    server      TEXT NOT NULL,
    agent       TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    body        BLOB NOT NULL,
    PRIMARY KEY (server, agent)
);
INSERT INTO catalogues (server, agent, fingerprint, body)
SELECT server, '', fingerprint, body FROM old_catalogues;
DROP TABLE old_catalogues;

ALTER TABLE listed_servers RENAME TO old_listed_servers;
CREATE TABLE listed_servers (
    server TEXT NOT NULL,
    agent  TEXT NOT NULL,
    PRIMARY KEY (server, agent)
) WITHOUT ROWID;
INSERT INTO listed_servers (server, agent) SELECT server, '' FROM old_listed_servers;
DROP TABLE old_listed_servers;

ALTER TABLE definitions RENAME TO old_definitions;
CREATE TABLE definitions (
    server        TEXT NOT NULL,
    agent         TEXT NOT NULL,
    tool          TEXT NOT NULL,
    offered       BLOB,
    accepted      BLOB,
    accepted_text TEXT,
    PRIMARY KEY (server, agent, tool)
);
INSERT INTO definitions (server, agent, tool, offered, accepted, accepted_text)
SELECT server, '', tool, offered, accepted, accepted_text FROM old_definitions;
DROP TABLE old_definitions;

ALTER TABLE definition_changes ADD COLUMN agent TEXT NOT NULL DEFAULT '';
