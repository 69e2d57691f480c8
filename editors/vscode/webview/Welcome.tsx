import type { PanelState } from "../common/bridge";
import { ago } from "../common/wording";
import { CommandButton, Icon } from "./controls";
import { call } from "./host";

export function Welcome({ state: { choices, recent } }: { state: PanelState }) {
  return (
    <main class="welcome">
      <section class="hero">
        <Icon name="sparkle" />
        <h1>What shall we work on?</h1>
        <p>Ask about your code, or describe a change.</p>
        <dl class="hints">
          <dt>
            <kbd>@</kbd>
          </dt>
          <dd>Attach a file</dd>
          <dt>
            <kbd>/</kbd>
          </dt>
          <dd>Run an action or a skill</dd>
        </dl>
        {choices.model?.startsWith("local/") && (
          <>
            <p>The embedded model runs on this computer and needs no key. For harder work, choose a larger one.</p>
            <CommandButton command="pickModel">Choose a model</CommandButton>
          </>
        )}
      </section>
      {recent.length > 0 && (
        <nav class="recent" aria-label="Recent chats">
          <header>
            <h2>Recent</h2>
            <button type="button" class="link" onClick={() => call("command", "pickSession")}>
              Show all
            </button>
          </header>
          {recent.map(({ sessionId, title, updatedAt }) => (
            <button
              type="button"
              class="row"
              key={sessionId}
              title={title}
              onClick={() => call("openSession", sessionId)}
            >
              <span class="clipped grow">{title}</span>
              <span class="muted small">{ago(updatedAt)}</span>
            </button>
          ))}
        </nav>
      )}
    </main>
  );
}
