import type { Answer } from "../../common/protocol";
import type { Server } from "../server/server";
import type { Chat } from "./chat";
import type { Chats } from "./chats";

/** Holds each of the server's questions in its chat until it is answered or withdrawn. */
export class Questions {
  private readonly open = new Map<number, (answer: Answer | null) => void>();
  private nextId = 0;

  constructor(server: Server, chats: Chats, announce: (chat: Chat, news: string) => void) {
    server.onRequest("agent/ask", async (question, abandoned) => {
      // The very first question, which model to use, comes before its run has started.
      const chat = chats.ownerOf(question.sessionId);
      const id = this.nextId++;
      chat.questions = [...chat.questions, { ...question, id }];
      chat.changed();
      announce(chat, question.kind === "permission" ? "The agent needs your permission." : "The agent has a question.");
      const answer = await new Promise<Answer | null>((resolve) => {
        this.open.set(id, resolve);
        abandoned.addEventListener("abort", () => resolve(null));
      });
      this.open.delete(id);
      chat.questions = chat.questions.filter((other) => other.id !== id);
      chat.changed();
      return answer;
    });
  }

  answer(id: number, answer: Answer): void {
    this.open.get(id)?.(answer);
  }
}
