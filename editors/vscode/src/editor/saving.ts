import * as vscode from "vscode";
import type { FileChange } from "../../common/protocol";

export function openDocument(uri: vscode.Uri): vscode.TextDocument | undefined {
  const wanted = uri.toString();
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}

// One at a time, since a second save of a document cancels the first.
let queue: Promise<unknown> = Promise.resolve();

export async function save(uris: string[]): Promise<null> {
  const saveDirty = async (uri: string) => {
    const document = openDocument(vscode.Uri.parse(uri));
    if (document?.isDirty) await document.save();
  };
  // VS Code reports a failed save itself, and the server sees that the buffer is still unsaved.
  queue = queue.then(() => Promise.allSettled(uris.map(saveDirty)));
  await queue;
  return null;
}

/** Saves the files that hold no unsaved text but the agent's. */
export function saveChanges(changes: FileChange[]): Promise<null> {
  return save(changes.filter((change) => change.savable).map((change) => change.uri));
}
