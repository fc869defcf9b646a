// What the API sends, and what a page is. Times are microseconds since 1970.

type Child = Node | string | number | false | null | undefined | Child[];

interface Status { version: string; home: string; proxy: string; problems: string[] }

interface Session { id: string; workspace: string; command: string; profile: string; started: number }
interface Process { pid: number; depth: number; command: string }
interface Tokens { total: number; estimated: number }
interface LiveSession extends Session { processes: Process[]; stopped: boolean; tokens: Tokens | null }
interface Summary {
  created?: number;
  modified?: number;
  deleted?: number;
  hosts?: string[];
  fork?: string | null;
  tokens?: Tokens;
  timed_out?: boolean;
  ended_by_user?: boolean;
  blocked_calls?: number;
  blocked?: { action: string; reason: string; remedy: string | null }[];
}
interface PastSession extends Session {
  position: number;
  end: { time: number; exit_status: number; summary: Summary } | null;
}

interface Choice { answer: string; effect: string }
interface Question {
  id: string;
  session_id: string;
  workspace: string;
  priority: string;
  who: string;
  wants: string;
  why: string[];
  details: [string, string][];
  choices: Choice[];
  expires: number;
}

interface AuditRecord {
  position: number;
  session_id: string;
  time: string;
  kind: string;
  action: object;
  summary: string;
  process: { program?: string } | null;
  score: number;
  reason: string;
  rule: string;
  remedy: string | null;
  policy: string;
  enforcement: string;
  review: string | null;
  count: number;
}
interface Records { records: AuditRecord[]; next: number | null; last: number }
type Outcome = "allowed" | "approved" | "blocked" | "observed";
type Stretch = { start: number } & Record<Outcome, number>;

interface FileLine { id: string; path: string; change: string; note: string | null }
interface Files { listed: FileLine[]; total: number; git: string[] }
interface PatchPage { patch: string; next: number | null; total: number }
interface Step { number: number; label: string; undone: boolean; files: Files }
interface Changes extends PatchPage { steps: Step[] }
interface Undone { files: Files; plan: string; changes_anything: boolean; keeps_anything: boolean; undo_id: string | null }
interface Undo { id: string; undoes: string; workspace: string; started: number }

interface Fork { id: string; name: string; workspace: string; path: string; created: number; running: boolean; ports: [number, number][] }
interface Planned { files: Files; plan: string; changes_anything: boolean; conflicts: number; run_later: [string, string][]; undo_id: string | null }
interface SavedAnswer { id: string; scope: string; key: string; entry: string }

type Rule = string | { action: string; targets?: string[] };
interface Service {
  name: string;
  settings: { kind: string; url: string; credential?: string } & Record<"allow" | "ask" | "deny", Rule[]>;
  open: boolean;
  budgets: { seconds: number; limit: number; used: number }[];
}
interface Token { id: number; name: string; services: string[]; rules: object | null; created: number; expires: number | null; parent: number | null }

/** What every page is told, whenever something has happened. */
interface Now { status: Status; sessions: LiveSession[]; questions: Question[] }

interface Page {
  title: string;
  content: Child;
  refresh(now: Now): void | Promise<void>;
  onKey?(event: KeyboardEvent): void;
}
