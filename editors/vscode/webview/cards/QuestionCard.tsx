import { useState } from "preact/hooks";
import type { OpenQuestion } from "../../shared/bridge";
import { Button, Icon } from "../controls";
import { call } from "../host";
import { NoteField } from "./NoteField";

/** Shows characters that would hide or reorder part of what the user is asked to allow. */
function visible(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

/** The server's words, with the subject that they hold set off as code. */
function Request({ question, subject }: OpenQuestion) {
  const at = subject ? question.lastIndexOf(subject) : -1;
  const [lead, rest] =
    subject && at >= 0 ? [question.slice(0, at), question.slice(at + subject.length)] : [question, ""];
  const remark = rest.replace(/^[`?\s]+/, "");
  return (
    <>
      <p>{visible(lead.replace(/[`\s]+$/, ""))}</p>
      {subject && <pre class="subject">{visible(subject)}</pre>}
      {remark && <p>{visible(remark)}</p>}
    </>
  );
}

export function QuestionCard({ question }: { question: OpenQuestion }) {
  const [note, setNote] = useState("");
  const { id, kind, options, always } = question;
  if (kind === "question") {
    const answer = (text?: string) => call("answer", id, { answer: text });
    return (
      <section class="card" aria-label="Question">
        <header>
          <Icon name="question" />
          <h2>The agent asks</h2>
        </header>
        <p>{question.question}</p>
        {options.map((option) => (
          <button type="button" class="option" key={option} onClick={() => answer(option)}>
            {option}
          </button>
        ))}
        <NoteField label="Type an answer" value={note} onChange={setNote} onSubmit={() => answer(note)} />
        <div class="buttons">
          {note.trim() && (
            <Button primary onClick={() => answer(note)}>
              Answer
            </Button>
          )}
          <Button onClick={() => answer()}>Skip</Button>
        </div>
      </section>
    );
  }
  const decide = (answer: string) => call("answer", id, { answer, comment: note.trim() || undefined });
  return (
    <section class="card" aria-label="Permission">
      <header>
        <Icon name="shield" />
        <h2>Permission needed</h2>
      </header>
      <Request {...question} />
      <NoteField label="Or say what to do instead" value={note} onChange={setNote} onSubmit={() => decide("deny")} />
      <div class="buttons">
        <Button primary onClick={() => decide("once")}>
          Allow
        </Button>
        {options.includes("always") && <Button onClick={() => decide("always")}>Always allow</Button>}
        <Button onClick={() => decide("deny")}>Deny</Button>
      </div>
      {always && options.includes("always") && (
        <p class="muted small">
          “Always” allows <code>{visible(always)}</code> in this workspace.
        </p>
      )}
    </section>
  );
}
