import * as vscode from "vscode";

export const SECTION = "agentLsp";

function ownValue(key: string): unknown {
  return vscode.workspace.getConfiguration(SECTION).inspect(key)?.globalValue;
}

export function serverPathSetting(): string {
  return String(ownValue("serverPath") ?? "").trim();
}

/** Only what the user has set, so that config.toml decides the rest, and only keys that the server knows. */
export function serverSettings(extension: vscode.Extension<unknown>): Record<string, unknown> {
  const entries = Object.keys(extension.packageJSON.contributes.configuration.properties)
    .map((name) => name.slice(SECTION.length + 1))
    .filter((key) => key !== "serverPath")
    .map((key) => [key, ownValue(key)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined && value !== null && value !== ""));
}
