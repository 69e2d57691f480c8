/** The server's extensions to LSP, as far as this extension uses them. */

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

export type Approval = "default" | "acceptEdits" | "yolo" | "readOnly";
export type StopReason = "done" | "maxTurns" | "cancelled" | "error";
export type CallStatus = "validating" | "scheduled" | "awaiting_approval" | "executing";
export type ResultStatus = "success" | "error" | "cancelled";

export interface Choices {
  model: string;
  agent: string;
  approval: Approval;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  costUsd?: number;
  contextPercent?: number;
}

export interface Image {
  mediaType: string;
  data: string;
}

export interface Attachment {
  uri: string;
  range?: Range;
}

export interface FileChange {
  uri: string;
  path: string;
  status: "applied" | "partial" | "rejected" | "conflict" | "pending";
  saved: boolean;
  savable?: boolean;
  reason?: string;
}

export interface Failure {
  kind: string;
  message: string;
}

export interface Run {
  sessionId: string;
  runId: string;
}

export interface RunResult extends Run {
  stopReason: StopReason;

  changes: FileChange[];
  error?: Failure;
}

export type ToolArguments = Record<string, unknown>;

export type AgentEvent = Run &
  (
    | { type: "start"; model: string; agent: string; message: string; action?: string }
    | { type: "text" | "thinking" | "message"; messageId: string; content: string }
    | { type: "discard"; messageId: string }
    | { type: "tool_use"; id: string; name: string; arguments: ToolArguments; title: string; status: CallStatus }
    | { type: "tool_output"; id: string; content: string }
    | { type: "tool_result"; id: string; status: ResultStatus; summary: string; content: string }
    | { type: "progress"; step: string; percent?: number }
    | { type: "notice"; content: string }
    | { type: "usage"; sessionUsage: Usage }
    | { type: "checkpoint"; changes: FileChange[] }
    | ({ type: "error" } & Failure)
    | ({ type: "result" } & RunResult)
  );

export interface Message {
  id: string;
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  metadata: {
    internal?: boolean;
    runId?: string;
    title?: string;
    summary?: string;
    status?: ResultStatus;
    attached?: string[];
  };
  images?: Image[];
  thinking?: string;
  toolCalls?: { id: string; name: string; arguments: ToolArguments }[];
  toolCallId?: string;
  isError?: boolean;
}

export interface History {
  messages: Message[];
  running: boolean;
  pending: boolean;
  undoable: string[];
}

export interface Session {
  sessionId: string;
  title: string;
  updatedAt: number;
}

export interface Question extends Run {
  kind: "permission" | "question";
  question: string;
  options: string[];
  subject?: string;
}

export interface Answer {
  answer?: string;
  comment?: string;
}

export interface Hunk {
  id: string;
  range: Range;
  newText: string;
  oldLines: string[];
  newLines: string[];
  conflict?: boolean;
}

export interface ReviewFile {
  uri: string;
  path: string;
  kind: "create" | "edit" | "delete" | "rename";
  before: string;
  hunks: Hunk[];
  newPath?: string;
}

export interface Review extends Run {
  reviewId: string;
  files: ReviewFile[];
}

/** By hunk id: the text to use in place of its `newText`. */
export type Edited = Record<string, string>;

export interface Verdict {
  accepted: string[];
  edited?: Edited;
  comment?: string;
}

export interface Diagnostic {
  range: Range;
  message: string;
  severity?: number;
  source?: string;
  code?: string | number;
}

export interface Provider {
  name: string;
  keyVariable?: string;
  hasKey: boolean;
}

export interface Described {
  name: string;
  description: string;
}

export const RUN_ACTION = "agentLsp.runAction";

export interface ActionCall extends Attachment, Partial<Omit<Choices, "agent">> {
  action: string;
  instruction?: string;
  sessionId?: string;
}

export interface ChatParams extends Partial<Choices> {
  message: string;
  sessionId?: string;
  context: Attachment[];
  images: Image[];
}

type Nothing = Record<string, never>;

/** What the editor may ask of the server, each as [params, result]. */
export interface ServerRequests {
  "agent/chat": [ChatParams, RunResult];
  "agent/steer": [{ sessionId: string; message: string }, null];
  "agent/cancel": [{ sessionId: string }, null];
  "agent/configure": [{ sessionId: string; approval: Approval }, null];
  "agent/decide": [{ reviewId: string; accept?: string[]; reject?: string[]; edited?: Edited }, null];
  "agent/pending": [{ sessionId: string }, { changes: FileChange[] }];
  "agent/undo": [{ runId: string }, { changes: FileChange[]; commands: string[]; message: string }];
  "agent/setKey": [{ provider: string; key: string }, null];
  "agent/sessions": [Nothing, { sessions: Session[] }];
  "agent/history": [{ sessionId: string; internal: boolean }, History];
  "agent/deleteSession": [{ sessionId: string }, null];
  "agent/status": [{ sessionId?: string }, Choices & { usage?: Usage }];
  "agent/agents": [Nothing, { agents: Described[] }];
  "agent/models": [Nothing, { models: { id: string; description?: string }[]; providers: Provider[] }];
  "agent/actions": [{ uri?: string }, { actions: { name: string; title: string }[]; skills: Described[] }];
  "agent/files": [{ query: string; limit: number }, { files: { uri: string; path: string }[] }];
  "agent/grants": [Nothing, { grants: string[] }];
  "agent/revoke": [{ grant: string }, null];
  "workspace/executeCommand": [{ command: typeof RUN_ACTION; arguments: [ActionCall] }, Run];
}

/** What the server may ask of the editor, each as [params, result]. */
export interface EditorRequests {
  "agent/ask": [Question, Answer | null];
  "agent/review": [Review, Verdict | null];
  "agent/save": [{ uris: string[] }, null];
  "agent/diagnostics": [
    { uris: string[]; settle?: boolean },
    { diagnostics: { uri: string; diagnostics: Diagnostic[] }[] },
  ];
}

export interface Notifications {
  "agent/event": AgentEvent;
  "agent/reviewChanged": Review;
}
