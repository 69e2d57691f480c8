import type * as vscode from "vscode";

const SECRET = "providerKeys";

/** API keys by provider, in the system's secret storage. */
export class KeyStore {
  constructor(private readonly secrets: vscode.SecretStorage) {}

  async all(): Promise<Record<string, string>> {
    return JSON.parse((await this.secrets.get(SECRET)) ?? "{}");
  }

  /** No key forgets the stored one. */
  async set(provider: string, key: string | undefined): Promise<void> {
    await this.secrets.store(SECRET, JSON.stringify({ ...(await this.all()), [provider]: key }));
  }
}
