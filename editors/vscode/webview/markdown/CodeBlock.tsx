import highlighter from "highlight.js/lib/common";
import { useMemo, useState } from "preact/hooks";
import { IconButton } from "../controls";
import { call } from "../host";

const LONGEST_HIGHLIGHTED = 15_000;
const COPIED_MS = 1500;

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    setCopied(!(await call("copy", text)).failed);
    setTimeout(() => setCopied(false), COPIED_MS);
  }
  return <IconButton icon={copied ? "check" : "copy"} label={copied ? "Copied" : label} onClick={copy} />;
}

function highlighted(code: string, language: string) {
  if (code.length <= LONGEST_HIGHLIGHTED && highlighter.getLanguage(language)) {
    const html = highlighter.highlight(code, { language, ignoreIllegals: true }).value;
    // The highlighter escapes the code, and adds nothing but spans.
    return <code dangerouslySetInnerHTML={{ __html: html }} />;
  }
  // In parts, so that only the last is laid out again as the code grows.
  return code.match(/(?:[^\n]*\n){1,200}|[^\n]+/g)?.map((part, at) => <code key={at}>{part}</code>);
}

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const content = useMemo(() => highlighted(code, language), [code, language]);
  return (
    <div class="code-block">
      <header>
        <span class="clipped grow">{language}</span>
        <IconButton icon="insert" label="Insert at cursor" onClick={() => call("insert", code)} />
        <CopyButton text={code} label="Copy code" />
      </header>
      <pre>{content}</pre>
    </div>
  );
}
