import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type * as vscode from "vscode";
import which from "which";
import { serverPathSetting } from "./settings";

const WINDOWS = process.platform === "win32";
const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];
const run = promisify(execFile);

type Command = [program: string, ...parameters: string[]];

const find = (program: string) => which(program, { nothrow: true });

/** Finds the server's program, or installs the wheel that the extension carries. */
export class Installation {
  private readonly storage: string;
  private readonly environment: string;
  /** Written last, and names the wheel, so that a broken or outdated install is never used. */
  private readonly receipt: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.storage = context.globalStorageUri.fsPath;
    this.environment = join(this.storage, "server");
    this.receipt = join(this.environment, "wheel.sha256");
  }

  async locate(): Promise<string | null> {
    const configured = serverPathSetting();
    if (configured) {
      const found = await find(configured.replace(/^~(?=[\\/])/, homedir));
      if (found) return found;
      throw new Error(`There is no program at ${configured}. Correct or clear the setting agentLsp.serverPath.`);
    }
    const onPath = await find("agent-lsp");
    if (onPath) return onPath;
    const installed = await readFile(this.receipt, "utf8").catch(() => null);
    return installed === (await this.wheel()).digest ? find(this.program("agent-lsp")) : null;
  }

  async install(onStep: (step: string) => void, signal: AbortSignal): Promise<void> {
    await mkdir(this.storage, { recursive: true });
    onStep("Looking for Python");
    const wheel = await this.wheel();
    const [create, fill] = await this.commands(wheel.path);
    await rm(this.environment, { recursive: true, force: true });
    onStep("Creating an environment");
    await this.execute(create, onStep, signal);
    onStep("Downloading libraries");
    await this.execute(fill, onStep, signal);
    await writeFile(this.receipt, wheel.digest);
  }

  private program(name: string): string {
    return WINDOWS ? join(this.environment, "Scripts", `${name}.exe`) : join(this.environment, "bin", name);
  }

  private async wheel(): Promise<{ path: string; digest: string }> {
    const folder = this.context.asAbsolutePath("out");
    const name = (await readdir(folder)).find((file) => file.endsWith(".whl"));
    if (!name) throw new Error("This copy of the extension holds no server. Build it with `npm run package`.");
    const path = join(folder, name);
    return {
      path,
      digest: createHash("sha256")
        .update(await readFile(path))
        .digest("hex"),
    };
  }

  private async commands(wheel: string): Promise<[create: Command, fill: Command]> {
    const python = this.program("python");
    const uv = await find("uv");
    if (uv) {
      return [
        [uv, "venv", "--no-project", "--python", ">=3.11", this.environment],
        [uv, "pip", "install", "--compile-bytecode", "--python", python, wheel],
      ];
    }
    for (const name of PYTHONS) {
      const base = await find(name);
      if (base && (await this.isRecent(base))) {
        return [
          [base, "-m", "venv", this.environment],
          [python, "-m", "pip", "install", "--disable-pip-version-check", "--no-input", wheel],
        ];
      }
    }
    throw new Error("Neither uv nor Python 3.11 or later is on PATH. Install one of them, then restart VS Code.");
  }

  private isRecent(python: string): Promise<boolean> {
    const probe = run(python, ["-c", "import sys; sys.exit(sys.version_info < (3, 11))"], { cwd: this.storage });
    return probe.then(
      () => true,
      () => false,
    );
  }

  private async execute([program, ...parameters]: Command, onStep: (step: string) => void, signal: AbortSignal) {
    this.log.info([program, ...parameters].join(" "));
    const running = run(program, parameters, { cwd: this.storage, signal, maxBuffer: Number.POSITIVE_INFINITY });
    let lastLine = "";
    for (const stream of [running.child.stdout, running.child.stderr]) {
      stream?.on("data", (text: string) => {
        this.log.info(text.trimEnd());
        lastLine = text.trim().split("\n").at(-1) || lastLine;
        const step = text.match(/^(?:(?:Collecting|Downloading) [\w.-]+|Installing collected packages)/m);
        if (step) onStep(step[0]);
      });
    }
    await running.catch(() => {
      throw new Error(`The server could not be installed (${lastLine.trim()}). The log has the details.`);
    });
  }
}
