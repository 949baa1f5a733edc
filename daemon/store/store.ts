import { AnswerStore } from "./answers.js";
import { Database } from "./database.js";
import { EventStore } from "./events.js";
import { FindingStore } from "./findings.js";
import { HistoryStore } from "./history.js";
import { JobStore } from "./jobs.js";
import { LedgerStore } from "./ledger.js";
import { OutboxStore } from "./outbox.js";
import { OutputStore } from "./output.js";
import { ProjectStore } from "./projects.js";
import { PullStore } from "./pulls.js";
import { QuestionStore } from "./questions.js";
import { RegistryStore } from "./registries.js";
import { RunCodeStore } from "./run-code.js";
import { SandboxStore } from "./sandboxes.js";
import { StateStore } from "./state.js";
import { StepStore } from "./steps.js";
import { SubjectStore } from "./subjects.js";
import { TokenStore } from "./tokens.js";
import { TriggerStore } from "./triggers.js";
import { TroubleStore } from "./troubles.js";

export class Store {
  readonly db: Database;
  readonly projects: ProjectStore;
  readonly triggers: TriggerStore;
  readonly jobs: JobStore;
  readonly steps: StepStore;
  readonly output: OutputStore;
  readonly events: EventStore;
  readonly state: StateStore;
  readonly history: HistoryStore;
  readonly runCode: RunCodeStore;
  readonly answers: AnswerStore;
  readonly ledger: LedgerStore;
  readonly sandboxes: SandboxStore;
  readonly questions: QuestionStore;
  readonly outbox: OutboxStore;
  readonly subjects: SubjectStore;
  readonly findings: FindingStore;
  readonly pulls: PullStore;
  readonly tokens: TokenStore;
  readonly registries: RegistryStore;
  readonly troubles: TroubleStore;

  constructor(path: string) {
    this.db = new Database(path);
    this.projects = new ProjectStore(this.db);
    this.triggers = new TriggerStore(this.db);
    this.jobs = new JobStore(this.db);
    this.steps = new StepStore(this.db);
    this.output = new OutputStore(this.db);
    this.events = new EventStore(this.db);
    this.state = new StateStore(this.db);
    this.runCode = new RunCodeStore(this.db);
    this.answers = new AnswerStore(this.db);
    this.history = new HistoryStore(this.db);
    this.ledger = new LedgerStore(this.db);
    this.sandboxes = new SandboxStore(this.db);
    this.questions = new QuestionStore(this.db);
    this.outbox = new OutboxStore(this.db);
    this.subjects = new SubjectStore(this.db);
    this.findings = new FindingStore(this.db);
    this.pulls = new PullStore(this.db);
    this.tokens = new TokenStore(this.db);
    this.troubles = new TroubleStore(this.db);
    this.registries = new RegistryStore(this.db);
  }
}
