/** The page's side of the bridge to the extension. */

import type { Call, Host, ToPanel } from "../common/bridge";

declare function acquireVsCodeApi(): {
  postMessage(call: Call): void;
  getState(): unknown;
  setState(state: unknown): void;
};

export const vscode = acquireVsCodeApi();

/** The extension has shown any failure to the user already. */
type Reply<T> = { failed: true; result?: undefined } | { failed?: false; result: T };

const waiting = new Map<number, (reply: Reply<never>) => void>();
let nextId = 0;

export function call<M extends keyof Host>(method: M, ...parameters: Parameters<Host[M]>) {
  return new Promise<Reply<ReturnType<Host[M]>>>((resolve) => {
    waiting.set(nextId, resolve);
    vscode.postMessage({ id: nextId++, method, parameters });
  });
}

export function onMessage<T extends ToPanel["type"]>(
  type: T,
  handle: (message: Extract<ToPanel, { type: T }>) => void,
) {
  const listener = ({ data }: MessageEvent) => data?.type === type && handle(data);
  window.addEventListener("message", listener);
  return () => window.removeEventListener("message", listener);
}

onMessage("reply", (reply) => {
  waiting.get(reply.id)?.(reply as Reply<never>);
  waiting.delete(reply.id);
});
