import * as vscode from "vscode";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A notification turns `[text](target)` into a link, `command:` links too. This keeps others' words as text. */
export function inert(text: string): string {
  return text.replaceAll("](", "]\u200b(");
}

export function report(error: unknown): void {
  void vscode.window.showErrorMessage(inert(messageOf(error)));
}
