/** Applied in order; SQLite's `user_version` counts those that a database has had. A released one never changes. */
export const MIGRATIONS: string[] = [
  `
  CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    credentials TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    removed_at INTEGER
  ) STRICT;

  CREATE TABLE revisions (
    project TEXT NOT NULL REFERENCES projects,
    revision INTEGER NOT NULL,
    hash TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (project, revision)
  ) STRICT;

  CREATE TABLE triggers (
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    schedule TEXT NOT NULL,
    next_due INTEGER,
    last_fired_at INTEGER,
    PRIMARY KEY (project, agent, id)
  ) STRICT;
  CREATE INDEX triggers_by_due ON triggers (next_due);

  CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    revision INTEGER NOT NULL,
    trigger_id TEXT,
    trigger_kind TEXT,
    source TEXT NOT NULL,
    slot INTEGER,
    mock INTEGER NOT NULL,
    status TEXT NOT NULL,
    payload TEXT,
    run_order TEXT,
    result TEXT,
    error TEXT,
    started_at INTEGER NOT NULL,
    completed_at INTEGER,
    UNIQUE (project, agent, trigger_id, slot)
  ) STRICT;
  CREATE INDEX jobs_by_project ON jobs (project, started_at);
  CREATE INDEX jobs_running ON jobs (status) WHERE status = 'running';

  CREATE TABLE job_logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    type TEXT NOT NULL,
    level TEXT NOT NULL,
    message TEXT,
    payload TEXT,
    sandbox_id TEXT,
    created_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX job_logs_by_job ON job_logs (job_id, id);

  CREATE TABLE job_sandboxes (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    sandbox_id TEXT NOT NULL,
    PRIMARY KEY (job_id, sandbox_id)
  ) STRICT;

  CREATE TABLE job_runs (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'running',
    agent_count INTEGER NOT NULL DEFAULT 0,
    cached_count INTEGER NOT NULL DEFAULT 0,
    failed_count INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id, run_id)
  ) STRICT;

  CREATE TABLE sandboxes (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    policy TEXT NOT NULL,
    driver TEXT NOT NULL,
    docker_host TEXT,
    image TEXT,
    title TEXT,
    status TEXT NOT NULL,
    job_id TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX sandboxes_by_project ON sandboxes (project);
  `,
];
