// Bundles the extension, builds the server's wheel, and packs both: `npm run package [-- FILE.vsix]`.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createVSIX } from "@vscode/vsce";
import { build } from "esbuild";
import which from "which";

function bundle() {
  const common = { bundle: true, minify: true, metafile: true, outdir: "out", logLevel: "warning" };
  return Promise.all([
    build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", target: "node20", external: ["vscode"] }),
    build({
      ...common,
      entryPoints: { chat: "webview/main.tsx", style: "webview/styles/index.css" },
      target: "chrome128",
      loader: { ".ttf": "file" },
    }),
  ]);
}

function writeNotices(bundles) {
  const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].sort().flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^licen[cs]e/i.test(name))
      .map((name) => `# ${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(folder, name), "utf8")}`),
  );
  writeFileSync("out/THIRD_PARTY_NOTICES.txt", notices.join("\n\n"));
}

function buildWheel() {
  const pip = ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "out", "../.."];
  const builders = [
    ["uv", ["build", "--quiet", "--wheel", "--out-dir", "out", "../.."]],
    process.platform === "win32" ? ["py", pip] : ["python3", pip],
  ];
  const builder = builders.find(([program]) => which.sync(program, { nothrow: true }));
  if (!builder) {
    console.error("The server's wheel cannot be built: install uv, or Python 3.11 or later.");
    process.exit(1);
  }
  execFileSync(...builder, { stdio: "inherit" });
}

rmSync("out", { recursive: true, force: true });
writeNotices(await bundle());
buildWheel();
await createVSIX({
  packagePath: process.argv[2] ?? "agent-lsp.vsix",
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
