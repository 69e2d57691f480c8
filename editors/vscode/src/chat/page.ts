import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** The panel shows a model's words, so it may load nothing but its own files and reach no host. */
export function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const nonce = randomUUID();
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name));
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Agent chat</title>
<link rel="stylesheet" href="${asset("style.css")}">
</head>
<body><div id="root"></div><script nonce="${nonce}" src="${asset("chat.js")}"></script></body>
</html>`;
}
