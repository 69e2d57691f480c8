import type * as vscode from "vscode";
import type { Range } from "../../common/protocol";

/** VS Code's own class turns into an array in JSON. */
export function plainRange({ start, end }: vscode.Range): Range {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}
