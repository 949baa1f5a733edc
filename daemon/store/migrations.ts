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

  CREATE TABLE events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects,
    topic TEXT NOT NULL,
    source TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    parent_id TEXT,
    root_id TEXT NOT NULL,
    ancestry TEXT NOT NULL,
    repeats INTEGER NOT NULL,
    delivery_key TEXT,
    details TEXT NOT NULL,
    body TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (project, delivery_key)
  ) STRICT;
  CREATE INDEX events_repeating ON events (root_id) WHERE repeats;

  CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    work TEXT,
    trigger_id TEXT,
    trigger_kind TEXT,
    source TEXT NOT NULL,
    slot INTEGER,
    event_id TEXT,
    mock INTEGER NOT NULL,
    status TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    due_at INTEGER,
    stopping TEXT,
    payload TEXT,
    run_order TEXT,
    result TEXT,
    error TEXT,
    exit_code INTEGER,
    started_at INTEGER NOT NULL,
    completed_at INTEGER,
    UNIQUE (project, agent, trigger_id, slot)
  ) STRICT;
  CREATE INDEX jobs_by_project ON jobs (project, started_at);
  CREATE INDEX jobs_by_trigger ON jobs (project, agent, trigger_id, started_at);
  CREATE INDEX jobs_open ON jobs (project, agent, status) WHERE completed_at IS NULL;
  CREATE INDEX jobs_by_event ON jobs (event_id) WHERE event_id IS NOT NULL;

  CREATE TABLE job_calls (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    signature TEXT NOT NULL,
    clock TEXT NOT NULL,
    lasting INTEGER NOT NULL,
    note TEXT NOT NULL DEFAULT '{}',
    answer TEXT,
    failed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id, seq)
  ) STRICT;

  CREATE TABLE job_output (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    key TEXT NOT NULL,
    sandbox_id TEXT NOT NULL,
    stream TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (job_id, key)
  ) STRICT;
  CREATE INDEX job_output_by_job ON job_output (job_id, id);

  CREATE TABLE script_state (
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (project, agent, key)
  ) STRICT;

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
  CREATE INDEX job_sandboxes_by_sandbox ON job_sandboxes (sandbox_id);

  CREATE TABLE job_runs (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'running',
    agent_count INTEGER NOT NULL DEFAULT 0,
    cached_count INTEGER NOT NULL DEFAULT 0,
    failed_count INTEGER NOT NULL DEFAULT 0,
    resumed_by TEXT,
    PRIMARY KEY (job_id, run_id)
  ) STRICT;
  CREATE INDEX job_runs_by_run ON job_runs (run_id);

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
  CREATE INDEX sandboxes_running ON sandboxes (status) WHERE status = 'running';
  `,
  `
  ALTER TABLE jobs ADD COLUMN waiting_for TEXT;
  ALTER TABLE jobs ADD COLUMN waiting_since INTEGER;
  ALTER TABLE jobs ADD COLUMN set_aside INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX jobs_by_agent ON jobs (project, agent, started_at);
  CREATE INDEX jobs_by_status ON jobs (project, status, started_at);
  CREATE INDEX jobs_by_trigger_alone ON jobs (project, trigger_id, started_at);
  ALTER TABLE job_logs ADD COLUMN project TEXT;
  ALTER TABLE job_logs ADD COLUMN agent TEXT;
  ALTER TABLE job_logs ADD COLUMN trigger_id TEXT;
  UPDATE job_logs SET (project, agent, trigger_id) = (SELECT project, agent, trigger_id FROM jobs WHERE id = job_id);
  CREATE INDEX job_logs_by_project ON job_logs (project);
  CREATE INDEX job_logs_by_agent ON job_logs (project, agent);
  CREATE INDEX job_logs_by_trigger ON job_logs (project, trigger_id);
  CREATE INDEX sandboxes_by_age ON sandboxes (project, created_at);
  CREATE INDEX sandboxes_by_status ON sandboxes (project, status, created_at);
  CREATE INDEX events_by_project ON events (project);
  CREATE INDEX events_by_topic ON events (topic);
  ALTER TABLE job_runs ADD COLUMN step INTEGER;
  ALTER TABLE job_runs ADD COLUMN excess TEXT;
  ALTER TABLE job_runs ADD COLUMN sandbox_id TEXT;
  ALTER TABLE job_runs ADD COLUMN origin TEXT;
  ALTER TABLE job_runs ADD COLUMN holds_change INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE job_runs ADD COLUMN collected INTEGER NOT NULL DEFAULT 0;
  CREATE TABLE run_state (
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    key TEXT NOT NULL,
    writer TEXT NOT NULL,
    before TEXT,
    PRIMARY KEY (project, agent, key)
  ) STRICT;
  CREATE TABLE cached_answers (
    project TEXT NOT NULL REFERENCES projects,
    agent TEXT NOT NULL,
    call TEXT NOT NULL,
    answers TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (project, agent, call)
  ) STRICT;
  CREATE TABLE pushes (
    remote TEXT NOT NULL,
    branch TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    PRIMARY KEY (remote, branch, commit_id)
  ) STRICT;
  CREATE TABLE job_publications (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    what TEXT NOT NULL,
    PRIMARY KEY (job_id, what)
  ) STRICT;
  ALTER TABLE events ADD COLUMN mock INTEGER NOT NULL DEFAULT 0;
  CREATE TABLE rehearsal_state (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT,
    PRIMARY KEY (job_id, key)
  ) STRICT;
  CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    key TEXT NOT NULL,
    digest TEXT NOT NULL,
    text TEXT NOT NULL,
    detail TEXT,
    choices TEXT NOT NULL,
    fallback TEXT,
    link TEXT NOT NULL UNIQUE,
    asked_at INTEGER NOT NULL,
    expires_at INTEGER,
    closed_at INTEGER,
    outcome TEXT,
    answer TEXT
  ) STRICT;
  CREATE INDEX questions_by_job ON questions (job_id);
  CREATE INDEX questions_by_digest ON questions (digest);
  CREATE INDEX questions_open ON questions (expires_at) WHERE closed_at IS NULL;
  CREATE TABLE question_askers (
    question_id INTEGER NOT NULL REFERENCES questions ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    call INTEGER NOT NULL,
    PRIMARY KEY (question_id, run_id, call)
  ) STRICT;
  CREATE INDEX question_askers_by_run ON question_askers (run_id, call);
  CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    message_id TEXT NOT NULL,
    project TEXT NOT NULL,
    channel TEXT NOT NULL,
    place INTEGER NOT NULL,
    message TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    refused INTEGER NOT NULL DEFAULT 0,
    error TEXT,
    done_at INTEGER,
    UNIQUE (message_id, channel)
  ) STRICT;
  CREATE INDEX outbox_pending ON outbox (project, channel, id) WHERE done_at IS NULL;
  CREATE INDEX outbox_done ON outbox (done_at) WHERE done_at IS NOT NULL;
  CREATE TABLE troubles (
    project TEXT NOT NULL,
    subject TEXT NOT NULL,
    cause TEXT NOT NULL,
    message_id TEXT NOT NULL,
    count INTEGER NOT NULL,
    first_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    told_at INTEGER NOT NULL,
    PRIMARY KEY (project, subject, cause)
  ) STRICT;
  CREATE TABLE ledger (
    project TEXT NOT NULL,
    day TEXT NOT NULL,
    agent TEXT NOT NULL,
    hour INTEGER NOT NULL,
    job TEXT NOT NULL,
    run TEXT NOT NULL,
    workflow TEXT NOT NULL,
    model TEXT NOT NULL,
    counted REAL NOT NULL,
    usage TEXT NOT NULL,
    PRIMARY KEY (project, day, agent, hour, job, run, workflow, model)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX ledger_by_job ON ledger (job);
  CREATE INDEX ledger_by_run ON ledger (run);
  CREATE TABLE given_caps (holder TEXT PRIMARY KEY, usd REAL NOT NULL) STRICT;
  `,
  `
  ALTER TABLE jobs ADD COLUMN phase TEXT NOT NULL DEFAULT 'ended';
  UPDATE jobs SET phase = CASE
    WHEN status = 'queued' THEN 'queued'
    WHEN waiting_for IS NULL THEN 'working'
    WHEN set_aside AND waiting_for != 'sandbox' THEN 'aside-needs-' || waiting_for
    ELSE 'needs-' || waiting_for
  END WHERE completed_at IS NULL;
  ALTER TABLE jobs DROP COLUMN waiting_for;
  ALTER TABLE jobs DROP COLUMN set_aside;
  ALTER TABLE job_runs ADD COLUMN is_unstored INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX job_runs_unstored ON job_runs (sandbox_id) WHERE is_unstored;
  ALTER TABLE pushes RENAME COLUMN commit_id TO fact;
  ALTER TABLE sandboxes ADD COLUMN parent_id TEXT;
  ALTER TABLE sandboxes ADD COLUMN set_up_hosts TEXT;

  -- A direct run's order joins the other kinds of work, and its resume's flags become two words.
  UPDATE jobs SET run_order = json_patch(run_order, json_object(
    'dryRun', run_order -> '$.resume.dryRun',
    'resume', json_object(
      'reuse', CASE WHEN run_order ->> '$.resume.afresh' THEN 'none' WHEN run_order ->> '$.resume.reuseAll' THEN 'all' END,
      'code', CASE WHEN run_order ->> '$.resume.latest' THEN 'latest' WHEN run_order ->> '$.resume.restore' THEN 'restore' END,
      'afresh', NULL, 'reuseAll', NULL, 'latest', NULL, 'restore', NULL,
      'dryRun', NULL, 'asItStood', NULL, 'byDaemon', NULL, 'ownCode', NULL
    )
  )) WHERE run_order ->> '$.resume' IS NOT NULL;
  UPDATE jobs SET work = '{"order":' || run_order || '}' WHERE run_order IS NOT NULL;
  ALTER TABLE jobs DROP COLUMN run_order;

  -- Version 1 did not say where a run worked, so it is taken to be its job's last sandbox.
  UPDATE job_runs SET sandbox_id =
    (SELECT sandbox_id FROM job_sandboxes WHERE job_id = job_runs.job_id ORDER BY rowid DESC) WHERE sandbox_id IS NULL;
  -- Nor did it keep a failed job's steps. This is the step of a job with no script; a script's retry passes it over.
  INSERT OR IGNORE INTO job_calls (job_id, seq, signature, clock, lasting, note)
    SELECT job_id, 1, 'cf63e06f3ca8fb348b704ef0a749d77b45b58469481dfc935cb877e250562676', '[]', 1, json_object('runId', run_id)
    FROM job_runs JOIN jobs ON id = job_id WHERE jobs.status = 'failed' ORDER BY job_runs.rowid DESC;

  ALTER TABLE jobs ADD COLUMN subject TEXT;
  ALTER TABLE questions ADD COLUMN answered_by TEXT;
  ALTER TABLE questions ADD COLUMN words TEXT;
  CREATE TABLE declines (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    commit_id TEXT NOT NULL,
    question_id INTEGER NOT NULL,
    PRIMARY KEY (job_id, commit_id)
  ) STRICT;
  CREATE TABLE watches (
    project TEXT NOT NULL,
    agent TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    since INTEGER NOT NULL,
    failing_since INTEGER,
    error TEXT,
    PRIMARY KEY (project, agent, trigger_id)
  ) STRICT;
  CREATE TABLE subjects (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    agent TEXT NOT NULL,
    trigger_id TEXT NOT NULL,
    repository TEXT NOT NULL,
    number INTEGER NOT NULL,
    url TEXT NOT NULL,
    title TEXT NOT NULL,
    pull INTEGER,
    handled TEXT NOT NULL DEFAULT '{}',
    unpublished TEXT,
    told TEXT NOT NULL DEFAULT '{}',
    standing TEXT NOT NULL DEFAULT 'new',
    is_ended INTEGER NOT NULL DEFAULT 0,
    is_merged INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX subjects_open ON subjects (project, agent, trigger_id, number) WHERE NOT is_ended;
  -- Like the ledger, this outlives the jobs that it names.
  CREATE TABLE subject_jobs (job_id TEXT PRIMARY KEY, subject_id TEXT NOT NULL) STRICT;
  CREATE INDEX subject_jobs_by_subject ON subject_jobs (subject_id);
  CREATE TABLE reviews (job_id TEXT PRIMARY KEY, project TEXT NOT NULL, at INTEGER NOT NULL) STRICT;
  CREATE TABLE findings (
    subject_id TEXT NOT NULL,
    key TEXT NOT NULL,
    path TEXT,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (subject_id, key)
  ) STRICT;
  CREATE TABLE pulls (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    agent TEXT NOT NULL,
    repository TEXT NOT NULL,
    branch TEXT NOT NULL,
    title TEXT NOT NULL,
    number INTEGER,
    url TEXT,
    state TEXT NOT NULL DEFAULT 'open',
    subject_id TEXT,
    question_id INTEGER REFERENCES questions ON DELETE SET NULL
  ) STRICT;
  CREATE UNIQUE INDEX pulls_by_number ON pulls (project, agent, repository, number);
  CREATE INDEX pulls_by_project ON pulls (project);
  CREATE INDEX pulls_by_question ON pulls (question_id);
  CREATE INDEX pulls_open ON pulls (project) WHERE state NOT IN ('merged', 'closed');
  CREATE TABLE pull_jobs (pull_id INTEGER NOT NULL, job_id TEXT NOT NULL, PRIMARY KEY (pull_id, job_id)) STRICT, WITHOUT ROWID;
  CREATE INDEX pull_jobs_by_job ON pull_jobs (job_id);
  ALTER TABLE jobs ADD COLUMN batch TEXT;
  CREATE INDEX jobs_by_batch ON jobs (batch) WHERE batch IS NOT NULL;
  ALTER TABLE job_runs ADD COLUMN park TEXT;
  CREATE TABLE cleared_jobs (job_id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, completed_at INTEGER NOT NULL) STRICT;
  CREATE TABLE tokens (name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, hash TEXT NOT NULL UNIQUE, created_at INTEGER NOT NULL) STRICT;
  CREATE TABLE sessions (hash TEXT PRIMARY KEY, token_hash TEXT NOT NULL, expires_at INTEGER NOT NULL) STRICT;
  CREATE TABLE registries (
    project TEXT NOT NULL,
    agent TEXT NOT NULL,
    revision INTEGER NOT NULL,
    hosts TEXT NOT NULL,
    PRIMARY KEY (project, agent)
  ) STRICT;
  `,
];
