import * as vscode from "vscode";
import { type Draft, PANEL_COMMANDS } from "../../common/bridge";
import type { Actions } from "../editor/actions";
import { insertAtCursor } from "../editor/activeFile";
import { findFile, openFile } from "../editor/fileLinks";
import type { Reviews } from "../review/reviews";
import type { Server } from "../server/server";
import type { Chats } from "./chats";
import type { PanelRequests } from "./panel";
import type { Questions } from "./questions";

const SUGGESTED_FILES = 12;

export interface Services {
  server: Server;
  chats: Chats;
  questions: Questions;
  reviews: Reviews;
  actions: Actions;
}

/** What each of the panel's calls does. */
export function panelRequests({ server, chats, questions, reviews, actions }: Services): PanelRequests {
  async function send(draft: Draft): Promise<void> {
    const chat = chats.current;
    const [, name, instruction] = draft.message.match(/^\/(\S+)\s*(.*)$/s) ?? [];
    if (name && !chat.running && (await actions.list()).actions.some((action) => action.name === name)) {
      return actions.run(name, { instruction: instruction || undefined, sessionId: chat.sessionId }, draft.chips[0]);
    }
    return chat.send(draft);
  }

  return {
    send,
    command: async (name) => {
      if (PANEL_COMMANDS.includes(name)) await vscode.commands.executeCommand(`agent-lsp.${name}`);
    },
    retry: () => chats.current.retry(),
    answer: (id, answer) => questions.answer(id, answer),
    openSession: (sessionId) => chats.open(sessionId),
    undo: (runId) => chats.current.undo(runId),
    reviewPending: () => chats.current.reviewPending(),
    showDiff: (reviewId, uri) => reviews.get(reviewId)?.showDiff(uri),
    decideFile: (reviewId, uri, accept) => reviews.get(reviewId)?.decide(uri, accept),
    finishReview: (reviewId, accept, comment) => {
      const chat = chats.current;
      reviews.get(reviewId)?.finish(accept, chat.running ? comment : "");
      if (!chat.running) chat.followUp = comment.trim();
    },
    findFiles: async (query) => (await server.request("agent/files", { query, limit: SUGGESTED_FILES })).files,
    slashCommands: async () => {
      const listed = await actions.list();
      return [...listed.actions.map(({ name, title }) => ({ name, description: title })), ...listed.skills];
    },
    isFile: async (reference) => (await findFile(reference).catch(() => undefined)) !== undefined,
    openFile,
    copy: (text) => vscode.env.clipboard.writeText(text),
    insert: insertAtCursor,
  };
}
